"""Recipes, measurements and benchmarks. Run one as `python -m scripts.text2sql.train`."""
