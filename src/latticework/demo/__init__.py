"""The page that `latticework demo` serves."""
