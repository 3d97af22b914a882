"""What holds for all four models."""
