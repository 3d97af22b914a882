"""Writing a tree as SQL, in each dialect."""
