"""The query tree, its grammar, and the ways from SQL and back."""
