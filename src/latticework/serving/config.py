"""The server's config file: the structures that requests may name, the models and the limits."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from latticework.io.files import StrPath, read_lines
from latticework.registry import FAMILY

SHOWN_FAULTS = 5


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_body_mb: PositiveFloat = 10
    max_characters: PositiveInt = 1_000_000  # of a text, or of a query with all its passages
    max_passages: PositiveInt = 1000
    max_sentences: PositiveInt = 100
    max_best_of: PositiveInt = 32  # candidates for each of those
    max_rows: NonNegativeInt = 1000
    timeout: PositiveFloat = 10  # seconds, of a SQL query
    max_queue: PositiveInt = 128  # requests that are being read, waiting or being answered


class Structure(BaseModel):
    """Its other keys are keywords of `Database`, `Lexicon` or `KnowledgeGraph`."""

    model_config = ConfigDict(extra="allow")

    path: str | list[str] | None = None


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid")

    databases: dict[str, Structure] = {}
    lexicons: dict[str, Structure] = {}
    knowledge: dict[str, Structure] = {}
    models: dict[Literal[*FAMILY], dict[str, Any] | Literal[False]] = {}  # type: ignore[valid-type]
    limits: Limits = Field(default_factory=Limits)

    @classmethod
    def read(cls, path: StrPath) -> Self:
        try:
            return cls.model_validate(yaml.safe_load("\n".join(read_lines(path))) or {})
        except yaml.YAMLError as error:
            raise ValueError(f"{path} is not valid YAML: {error}") from error
        except ValidationError as error:
            raise ValueError(f"{path}: {describe(error.errors())}") from error


def describe(faults: Iterable[Mapping[str, Any]]) -> str:
    """Name the places and causes of pydantic's faults. Their values are left out: one may be a password, or huge."""
    causes = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in faults]
    return "; ".join(causes[:SHOWN_FAULTS])
