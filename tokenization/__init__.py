"""Text and structure to tensors."""
