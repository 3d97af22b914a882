"""What the scripts of several tasks share."""
