"""Labelled examples to training batches."""
