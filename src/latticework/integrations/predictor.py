"""A pipeline as a function from columns to columns, for `datasets.map` and Ray Data's `map_batches`."""

import json
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import pyarrow as pa
from transformers import pipeline
from typing_extensions import is_typeddict

from latticework.io.faults import without_password
from latticework.pipelines.base import LatticeworkPipeline
from latticework.registry import FAMILY
from latticework.results import RESULTS, Redaction
from latticework.text.words import without_surrogates

PLAIN_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


class Predictor:
    """Answers each row of a batch. It is cheap to make and to pickle, and loads its model on the first call.

    Args:
        task, options: As for `pipeline()`: `model`, `device`, and defaults such as `lexicon`.
        columns: The column that holds each keyword. A column that is named like a keyword needs no entry.
        output: The column for the results. A row that fails has none, and the cause in the column `error`.

    >>> Predictor("lattice-ner", columns={"text": "body"})({"body": ["在北京", None]})["error"]
    [None, 'A request needs a text, as a string, but got NoneType.']
    """

    def __init__(
        self, task: str, *, columns: Mapping[str, str] | None = None, output: str = "result", **options: Any
    ) -> None:
        if task not in FAMILY:
            raise ValueError(f"The task must be one of {', '.join(FAMILY)}, not {task!r}.")
        self.task, self.columns, self.output, self.options = task, dict(columns or {}), output, options
        # A column has one shape, so redaction is an option for all rows.
        self.keywords = tuple(keyword for keyword in FAMILY[task].pipeline.keywords if keyword != "redact")
        if unknown := self.columns.keys() - set(self.keywords):
            raise ValueError(f"columns= maps keywords to columns, and {min(unknown)!r} is no keyword of {task}.")

    @cached_property
    def pipeline(self) -> LatticeworkPipeline:
        loaded: LatticeworkPipeline = pipeline(self.task, **self.options)  # type: ignore[call-overload]
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        """`datasets` keys its cache by this state, so it names the versions of the files that the results depend on."""
        named = [self.options.get("model") or FAMILY[self.task].shipped, *self.options.values()]
        versions = [_version(Path(value)) for value in named if isinstance(value, str | PathLike)]
        return {name: value for name, value in vars(self).items() if name != "pipeline"} | {"versions": versions}

    def __call__(self, batch: Any) -> Any:
        """Take a dict of columns, a DataFrame or an Arrow table. Return its columns and the two new ones."""
        given = dict(zip(batch.column_names, batch.columns, strict=True)) if isinstance(batch, pa.Table) else batch
        outcomes = self.pipeline.try_each(self._requests(given))
        kind = _arrow_type(Redaction if self.options.get("redact") else RESULTS[self.task])
        results = [None if isinstance(outcome, Exception) else _fitted(outcome, kind) for outcome in outcomes]
        errors = [_text(without_password(outcome)) if isinstance(outcome, Exception) else None for outcome in outcomes]
        added = {self.output: TypedList(results, kind), "error": TypedList(errors, pa.string())}
        if isinstance(batch, pa.Table):
            return pa.table(given | added)
        if all(isinstance(given[name], list) for name in given):
            return {**given, **added}
        return {**given, **{name: pa.array(cells) for name, cells in added.items()}}  # Ray would make NumPy's of a list

    def _requests(self, batch: Any) -> list[dict[str, Any]]:
        names = {keyword: keyword for keyword in self.keywords if keyword in batch} | self.columns
        first = self.keywords[0]
        needs_first = not names or (self.task != "tree-generation" and first not in self.options)
        wanted = {first: first} | names if needs_first else names
        for keyword, name in wanted.items():
            if name not in batch:
                hint = f"Name the one that holds the {keyword}: columns={{{keyword!r}: ...}}."
                raise ValueError(f"There is no column {name!r} among {', '.join(batch)}. {hint}")
        columns = [_as_list(batch[name]) for name in names.values()]
        rows = (zip(names, cells, strict=True) for cells in zip(*columns, strict=True))
        return [{keyword: cell for keyword, cell in row if cell is not None} for row in rows]


class TypedList(list[Any]):
    """A list that Arrow takes at a fixed type. Left to guess, it would find none in a batch without entities."""

    def __init__(self, cells: list[Any], kind: pa.DataType) -> None:
        super().__init__(cells)
        self.kind = kind

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return pa.array(list(self), type or self.kind)


def _as_list(column: Any) -> list[Any]:
    return column if isinstance(column, list) else pa.array(column, from_pandas=True).to_pylist()


def _arrow_type(shape: Any) -> pa.DataType:
    """Values of no fixed type, such as the cells of a query's rows, are stored as text."""
    if is_typeddict(shape):
        return pa.struct({name: _arrow_type(part) for name, part in get_type_hints(shape).items()})
    parts = [part for part in get_args(shape) if part is not NoneType]
    if get_origin(shape) is list:
        return pa.list_(_arrow_type(parts[0]))
    if get_origin(shape) is UnionType and len(parts) == 1:
        return _arrow_type(parts[0])
    return PLAIN_TYPES.get(shape, pa.string())


def _fitted(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: _fitted(value[field.name], field.type) for field in kind}
    if pa.types.is_list(kind):
        return [_fitted(item, kind.value_type) for item in value]
    return _text(value) if pa.types.is_string(kind) else value


def _text(value: Any) -> str:
    return without_surrogates(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def _version(path: Path) -> list[tuple[int, int]]:
    try:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    except OSError:  # the option is no path
        return []
