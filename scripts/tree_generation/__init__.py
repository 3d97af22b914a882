"""Training and measuring the `tree-generation` checkpoint."""
