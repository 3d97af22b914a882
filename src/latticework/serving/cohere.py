"""Cohere's rerank request and response, in terms of `passage-rerank`'s."""

from typing import Annotated, Any, NotRequired
from uuid import uuid4

from pydantic import Field
from typing_extensions import TypedDict

from latticework.pipelines.base import Request
from latticework.serving.requests import Closed

Ignored = Field(description="Ignored: the server's own model reads each document whole.")


class CohereRequest(Closed):
    """Serves both versions of the API."""

    query: str
    documents: list[str | dict[str, Any]]
    top_n: Annotated[int, Field(ge=1)] | None = None
    rank_fields: list[str] | None = None
    return_documents: bool | None = None
    model: Annotated[str | None, Ignored] = None
    max_chunks_per_doc: Annotated[int | None, Ignored] = None
    max_tokens_per_doc: Annotated[int | None, Ignored] = None
    priority: Annotated[int | None, Ignored] = None


class CohereResult(TypedDict):
    index: int
    relevance_score: float
    document: NotRequired[dict[str, Any]]


class CohereResponse(TypedDict):
    id: str
    results: list[CohereResult]


def from_cohere(request: CohereRequest) -> Request:
    passages = []
    for index, document in enumerate(request.documents):
        fields = request.rank_fields or ["text"]
        parts = [document] if isinstance(document, str) else [document.get(field) for field in fields]
        if not all(isinstance(part, str) for part in parts):
            raise ValueError(f"Document {index} needs a string under each of: {', '.join(fields)}.")
        passages.append("\n".join(map(str, parts)))
    return {"query": request.query, "passages": passages, "top_k": request.top_n}


def to_cohere(request: CohereRequest, ranking: list[dict[str, Any]]) -> CohereResponse:
    results = []
    for ranked in ranking:
        result = CohereResult(index=ranked["corpus_id"], relevance_score=ranked["probability"])
        if request.return_documents:
            document = request.documents[ranked["corpus_id"]]
            result["document"] = {"text": document} if isinstance(document, str) else document
        results.append(result)
    return CohereResponse(id=str(uuid4()), results=results)
