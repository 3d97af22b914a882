"""Users' files as text and as tables, and the faults found in them."""
