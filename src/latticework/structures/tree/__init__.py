"""Dependency trees, their levels, treebanks and templates."""
