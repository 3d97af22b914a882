"""Lexicons, their files, and a checkpoint's own dictionary."""
