"""Tiny models, servers and files that tests share."""
