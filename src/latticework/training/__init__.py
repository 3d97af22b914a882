"""The training path that all models share, and what each model adds to it."""
