"""The command that serves the pipelines over HTTP."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    config: Annotated[Path | None, Option(metavar="FILE", help="YAML with structures, models and limits.")] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve all four tasks and Cohere's rerank API over HTTP. LATTICEWORK_API_KEY sets a key."""
    from latticework.serving import app

    app.serve(config, host, port, os.environ.get("LATTICEWORK_API_KEY"))
