"""Training and measuring the `passage-rerank` checkpoint."""
