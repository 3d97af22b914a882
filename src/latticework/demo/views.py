"""From what was typed or uploaded to a drawing. Typed text is always content: never a path, and never a URL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, ParamSpec

from latticework import Database, KnowledgeGraph, Lexicon, draw_entities, draw_query, draw_ranking, draw_tree
from latticework.demo import examples
from latticework.drawings.canvas import CARD, escape
from latticework.registry import FAMILY
from latticework.structures.database.database import as_database

P = ParamSpec("P")

MAX_PASSAGES = 50

_LOADING = Lock()


def showing_mistakes(view: Callable[P, str]) -> Callable[P, str]:
    @wraps(view)
    def shown(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return view(*args, **kwargs)
        except (ValueError, TypeError, OSError) as error:
            return f'<div role="alert" style="{CARD};color:#b91c1c">{escape(error)}</div>'

    return shown


@showing_mistakes
def entities(text: str, entries: str, force: bool) -> str:
    ner = _pipeline("lattice-ner")
    with _file_of(entries, "lexicon") as file:
        lexicon = Lexicon(file, force=force)
    return draw_entities(text, ner(text, lexicon), ner.tokenizer.find_words(text, lexicon))


@showing_mistakes
def query(question: str, uploads: list[str] | None) -> str:
    """Gradio has made sure that `uploads` are files that were uploaded."""
    paths = list(map(Path, uploads or ()))
    database = as_database(paths[0] if len(paths) == 1 else paths) if paths else _example_database()
    return draw_query(question, _pipeline("text2sql")(question, database, execute=database.source is not None))


@showing_mistakes
def ranking(text: str, lines: str, glossary: str) -> str:
    passages = [line for line in lines.split("\n") if line.strip()]
    if len(passages) > MAX_PASSAGES:
        raise ValueError(f"This page takes up to {MAX_PASSAGES} passages, not {len(passages)}.")
    with _file_of(glossary, "glossary") as file:
        graph = KnowledgeGraph(file)
    rerank = _pipeline("passage-rerank")
    return draw_ranking(rerank(text, passages, knowledge=graph), without=rerank(text, passages, use_knowledge=False))


@showing_mistakes
def tree(keywords: str, template: str) -> str:
    words = [word.strip() for word in keywords.split(",") if word.strip()]
    return draw_tree(_pipeline("tree-generation")(template, keywords=words))


def _pipeline(task: str) -> Any:
    with _LOADING:
        return _load(task)


@cache
def _load(task: str) -> Any:
    return FAMILY[task].load()


@cache
def _example_database() -> Database:
    with TemporaryDirectory() as folder:
        for name, text in examples.TABLES.items():
            Path(folder, f"{name}.csv").write_text(text, encoding="utf-8")
        return Database(folder)


@contextmanager
def _file_of(text: str, name: str) -> Iterator[Path]:
    """Let the file readers read what was typed. Their messages then name the box, and not the file."""
    with TemporaryDirectory() as folder:
        file = Path(folder, name)
        file.write_text(text, encoding="utf-8", errors="replace")
        try:
            yield file
        except ValueError as error:
            raise ValueError(str(error).replace(str(file), f"The {name}")) from error
