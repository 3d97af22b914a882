"""Training and measuring the `lattice-ner` checkpoint."""
