"""Reading SQL into a tree, to train on it."""
