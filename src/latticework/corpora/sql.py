"""Reads text-to-SQL corpora as `{"question", "query", "database"}`, where `database` is a file's path."""

from pathlib import Path

from datasets import Dataset, Features, Value

from latticework.corpora.records import read_records
from latticework.tokenization.files import StrPath

FEATURES = Features(dict.fromkeys(["question", "query", "database"], Value("string")))


def read_sql_pairs(path: StrPath, database: StrPath | None = None) -> Dataset:
    """Read questions with their SQL from JSON, JSON Lines or CSV.

    Args:
        database: The file that all questions are about, or Spider's folder of `NAME/NAME.sqlite`, which a record's
            `db_id` picks from. By default, the folder `database` beside `path`.
    """
    database = Path(database).expanduser() if database else Path(path).parent / "database"
    examples = []
    for place, record in read_records(path):
        question, query = record.get("question"), record.get("query", record.get("sql"))
        if not (isinstance(question, str) and question.strip() and isinstance(query, str) and query.strip()):
            raise ValueError(f'{path}, {place}: a record needs a "question" and a "query" (or "sql"), as text.')
        name = str(record.get("db_id", ""))
        file = database / name / f"{name}.sqlite" if database.is_dir() else database
        if not file.is_file():
            raise FileNotFoundError(f"{path}, {place}: there is no database {file}. Name one with --database.")
        examples.append({"question": question, "query": query.strip(), "database": str(file.resolve())})
    if not examples:
        raise ValueError(f"{path} holds no questions.")
    return Dataset.from_list(examples, features=FEATURES)
