"""The page that `latticework demo` serves: a tab for each model, and what the tabs share."""

from importlib.util import find_spec

if find_spec("gradio") is None:
    raise ImportError("The demo needs Gradio, which is the extra `demo`: pip install gradio")
