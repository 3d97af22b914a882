"""The pydantic fields that the classes for LangChain and for LlamaIndex share."""

from os import PathLike
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator
from transformers import pipeline

from latticework.structures.graph.knowledge_graph import as_graph


class Question(BaseModel):
    question: str = Field(description="A question about the data, in plain English.")


class RerankFields(BaseModel):
    """A `passage-rerank` pipeline with a glossary or graph, in any form that it takes."""

    model_config = ConfigDict(extra="forbid")

    pipeline: Any = Field(default=None, exclude=True, validate_default=True)
    knowledge: Any = Field(default=None, exclude=True)
    top_n: int | None = Field(default=3, ge=0)
    min_probability: float | None = Field(default=None, ge=0, le=1)
    window: int | None = Field(default=None, ge=1)

    @field_validator("pipeline")
    @classmethod
    def _load(cls, given: Any) -> Any:
        return pipeline("passage-rerank") if given is None else given  # type: ignore[call-overload]

    @field_validator("knowledge")
    @classmethod
    def _index(cls, given: Any) -> Any:
        """A path stays a path, so that each call sees the file as it then is."""
        graph = None if given is None else as_graph(given)
        return given if isinstance(given, str | PathLike) else graph

    @property
    def options(self) -> dict[str, Any]:
        """Only those that were given, so that the pipeline's own defaults hold for the others."""
        given = {"knowledge": self.knowledge, "min_probability": self.min_probability, "window": self.window}
        return {keyword: value for keyword, value in given.items() if value is not None}

    def rank(self, query: str, passages: list[str]) -> list[dict[str, Any]]:
        ranking: list[dict[str, Any]] = self.pipeline(query, passages, top_k=self.top_n, **self.options)
        return ranking
