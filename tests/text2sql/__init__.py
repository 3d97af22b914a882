"""What is particular to `text2sql`."""
