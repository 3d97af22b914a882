"""`text2sql` as a tool for an agent, apart from any framework."""

import json
from typing import Any

from transformers import pipeline as load_pipeline

from latticework.pipelines.backends import Runtime
from latticework.pipelines.shadowgnn import ShadowGnnPipeline
from latticework.structures.database.database import as_database

NAME = "ask_database"
MAX_ROWS = 50  # the answer goes into a prompt
SHOWN_TABLES = 30
SHOWN_KEYS = ("sql", "explanation", "score", "message", "columns", "rows", "truncated")


class DatabaseAsker:
    """The agent chooses the question alone. The database and `options`, the pipeline's keywords, are fixed here."""

    def __init__(self, database: Any, pipeline: ShadowGnnPipeline | None = None, **options: Any) -> None:
        opened = as_database(database)
        self.pipeline = pipeline or load_pipeline("text2sql")  # type: ignore[call-overload]
        self.options = {"database": database, "execute": opened.source is not None, "max_rows": MAX_ROWS} | options
        if unknown := options.keys() - {*self.pipeline.keywords, *Runtime._fields}:
            raise TypeError(f"Unknown keyword {min(unknown)!r}: text2sql takes {', '.join(self.pipeline.keywords)}.")
        tables = [table.name for table in opened.schema.tables]
        self.description = (
            "Answers one question in plain English, not SQL, from a database with the tables "
            f"{', '.join(tables[:SHOWN_TABLES])}{' and more' * (len(tables) > SHOWN_TABLES)}. "
            'Returns JSON with the query and its rows. If "sql" is null, no answer was found, and "message" says why.'
        )

    def ask(self, question: str) -> str:
        """A faulty question gets its cause as the answer, so that the agent can try another."""
        if not isinstance(question, str):  # as a dict, it could name another database
            raise TypeError(f"The question must be a string, not {type(question).__name__}.")
        try:
            result = self.pipeline(question, **self.options)
        except ValueError as error:
            result = {"sql": None, "message": str(error)}
        return json.dumps({key: result[key] for key in SHOWN_KEYS if key in result}, ensure_ascii=False)
