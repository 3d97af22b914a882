"""What a question's words say about a schema: names, cells and quantities."""
