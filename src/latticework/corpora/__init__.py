"""Readers that turn labelled files into `datasets`."""
