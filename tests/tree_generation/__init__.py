"""What is particular to `tree-generation`."""
