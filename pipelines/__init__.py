"""Plain Python values in and out."""
