"""The constructs of the query language. Each is read, derived, written and explained by one class."""
