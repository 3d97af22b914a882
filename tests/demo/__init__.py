"""Tests of the demo page and of the drawings."""
