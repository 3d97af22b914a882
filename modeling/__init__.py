"""Tensors to scores and a loss."""
