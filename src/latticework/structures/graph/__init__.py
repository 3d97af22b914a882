"""Knowledge graphs, their files, and their entities in a text."""
