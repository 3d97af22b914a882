"""Training and measuring the `text2sql` checkpoint."""
