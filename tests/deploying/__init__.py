"""The server, the frameworks and the `Predictor`."""
