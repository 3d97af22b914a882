"""Reads text-to-SQL corpora as `{"question", "query", "database"}`, where `database` is a path or a URL.

If any record names the `today` on which its query was right, that is a fourth column.
"""

from datetime import datetime
from pathlib import Path

from datasets import Dataset, Features, Value

from latticework.corpora.records import Record, read_records, text_of
from latticework.corpora.splits import Purpose, is_dataset
from latticework.io.faults import checking
from latticework.io.files import StrPath
from latticework.io.sheets import DataFrame, TableSource
from latticework.structures.database.sources.opening import is_url, table_files

SPIDER_FILES = {"train": ("train_spider", "train_others", "train"), "dev": ("dev",), "test": ("dev",)}  # by purpose


def read_sql_pairs(
    path: TableSource, database: StrPath | None = None, purpose: Purpose = "test", encoding: str | None = None
) -> Dataset:
    """Read questions with their SQL from records, or from the files of Spider's folder that serve the `purpose`.

    Args:
        database: What all questions are about, or Spider's folder of `NAME/NAME.sqlite`, which a record's `db_id`
            picks from. By default, the folder `database` beside the questions.
    """
    return to_dataset([example for _, example in read_placed_pairs(path, database, purpose, encoding)])


def to_dataset(examples: list[dict[str, str]]) -> Dataset:
    columns = ["question", "query", "database"] + ["today"] * any(example["today"] for example in examples)
    cells = {column: [example[column] for example in examples] for column in columns}
    return Dataset.from_dict(cells, features=Features(dict.fromkeys(columns, Value("string"))))


def read_placed_pairs(
    path: TableSource, database: StrPath | None = None, purpose: Purpose = "test", encoding: str | None = None
) -> list[tuple[str, dict[str, str]]]:
    """Return each example with its file and line."""
    files: list[TableSource] = [path]
    folder = Path("DataFrame" if isinstance(path, DataFrame) else path).expanduser()
    if folder.is_dir() and not is_dataset(path):
        files = [file for name in SPIDER_FILES[purpose] for file in sorted(folder.glob(f"{name}.json*"))]
        if not files:
            raise FileNotFoundError(f"{path} has no {SPIDER_FILES[purpose][0]}.json. Name the file of questions.")
    database = database or (folder if folder.is_dir() else folder.parent) / "database"
    examples = []
    for file in files:
        for place, record in read_records(file, encoding=encoding):
            with checking(file, place):
                pair = _pair(record)
                found = _database(record, database, f"{file}, {place}")
                examples.append((f"{file}, {place}", pair | {"database": found}))
    if not examples:
        raise ValueError(f"{path} holds no questions.")
    return examples


def _pair(record: Record) -> dict[str, str]:
    """A query that is null in so many words says that the database has no answer."""
    has_no_answer = record.get("query", record.get("sql", "")) is None
    try:
        question, query = text_of(record, "question"), "" if has_no_answer else text_of(record, "query", "sql").strip()
    except ValueError:
        question = query = ""
    if not question.strip() or not (query or has_no_answer):
        raise ValueError('a record needs a "question" and a "query" (or "sql"), as text.')
    today = datetime.fromisoformat(str(record["today"])).date().isoformat() if record.get("today") else ""
    return {"question": question, "query": query, "today": today}


def _database(record: Record, given: StrPath, place: str) -> str:
    if is_url(given):
        return str(given)
    path, name = Path(given).expanduser(), str(record.get("db_id", ""))
    if path.is_dir() and ((name and (path / name).is_dir()) or not table_files(path)):
        path = path / name / f"{name}.sqlite"
    if not path.exists():
        raise FileNotFoundError(f"{place}: there is no database {path}. Name one with --database.")
    return str(path.resolve())
