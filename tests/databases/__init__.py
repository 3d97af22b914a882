"""Reading and running the databases that users have."""
