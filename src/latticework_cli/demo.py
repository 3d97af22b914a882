"""The command that serves the demo page."""

import os
from typing import Annotated

from typer import Option


def demo(
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
) -> None:
    """Serve a page on 127.0.0.1 that shows each model's structure at work."""
    os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    from latticework.demo.app import launch

    launch(port=port)
