"""Plain functions from a result to SVG or HTML."""
