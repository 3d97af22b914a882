"""The layers that the four networks are built from."""
