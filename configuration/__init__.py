"""One config per model."""
