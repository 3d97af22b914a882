"""The paths of a knowledge graph that join a query to a passage."""
