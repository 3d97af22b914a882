"""A user's database: its schema, cells, keys and names."""
