"""The test suite, with a folder for each task."""
