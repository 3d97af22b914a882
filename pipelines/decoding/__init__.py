"""The search for a query, and the confidence in it."""
