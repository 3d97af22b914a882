"""What is particular to `lattice-ner`."""
