"""The structures that a user passes to a model."""
