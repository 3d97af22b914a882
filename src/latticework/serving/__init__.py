"""The HTTP server: its config, what a request may hold, its guards and its batching."""
