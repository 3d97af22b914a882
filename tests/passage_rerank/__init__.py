"""What is particular to `passage-rerank`."""
