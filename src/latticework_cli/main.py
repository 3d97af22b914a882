"""The `latticework` command. Commands import the library when they run, so that `--help` is quick."""

import os
import sys
from importlib import metadata
from io import TextIOWrapper
from typing import Annotated

import typer

from latticework_cli.demo import demo
from latticework_cli.export import export
from latticework_cli.graphs import distill_graph
from latticework_cli.predict import lattice_ner, passage_rerank, text2sql, tree_generation
from latticework_cli.push import push
from latticework_cli.serve import serve
from latticework_cli.train import evaluate, train

app = typer.Typer(
    help="Small models that take structure as an input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
TASK_COMMANDS = (lattice_ner, text2sql, passage_rerank, tree_generation)
for command in (*TASK_COMMANDS, train, evaluate, distill_graph, export, push, serve, demo):
    app.command()(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"latticework {metadata.version('latticework')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # a pipe may default to ASCII
    try:
        app()
    except (ValueError, TypeError, OSError, ImportError) as error:
        from latticework.io.faults import without_password

        sys.exit(f"Error: {without_password(error)}")
