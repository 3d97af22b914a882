"""Metrics as plain functions; `modules` wraps them for `evaluate`."""
