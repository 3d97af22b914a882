"""Sampling and scoring sentences level by level, under a user's controls."""
