"""One reader for each place where a database can be."""
