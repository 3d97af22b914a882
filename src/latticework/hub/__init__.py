"""Sharing a checkpoint: pushing it, and its model card."""
