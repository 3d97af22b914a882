"""The commands that run a pipeline."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from latticework_cli import options
from latticework_cli.answers import answer, read_requests
from latticework_cli.display import show_entities

if TYPE_CHECKING:
    from latticework import Lexicon


def lattice_ner(
    text: Annotated[str | None, Argument(help="Chinese text.")] = None,
    lexicon: options.LexiconFile = None,
    force: options.Force = False,
    model: options.Model = None,
    device: options.Device = None,
    as_json: options.Json = False,
    input_file: options.Input = None,
    output: options.Output = None,
) -> None:
    """Find the names of people, places and organisations."""
    from latticework.registry import LATTICE_NER

    requests = read_requests(text, input_file)
    refuse_to_overwrite(output, input_file, lexicon)
    ner = LATTICE_NER.load(model, device=device, lexicon=read_lexicon(lexicon, force))
    answer(ner, requests, show_entities, as_json, output)


def read_lexicon(path: Path | None, force: bool) -> "Lexicon | None":
    from latticework import Lexicon

    if force and path is None:
        raise ValueError("--force needs a --lexicon.")
    return None if path is None else Lexicon(path, force=force)


def refuse_to_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"--output would overwrite {output}, which is an input.")
