"""`passage-rerank` and `text2sql` for LangChain. Each class loads the shipped model unless it is given a `pipeline`."""

from collections.abc import Sequence
from typing import Any

try:
    from langchain_core.callbacks import Callbacks
    from langchain_core.cross_encoders import BaseCrossEncoder
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.tools import StructuredTool
except ImportError as error:
    raise ImportError("This needs LangChain: pip install 'latticework[langchain]'") from error

from latticework.integrations.fields import Question, RerankFields
from latticework.integrations.sql_tool import NAME, DatabaseAsker
from latticework.pipelines.shadowgnn import ShadowGnnPipeline


class LatticeworkRerank(RerankFields, BaseDocumentCompressor):
    """Keeps the `top_n` documents, as copies whose metadata gains a `relevance_score` and the `paths` behind it."""

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> Sequence[Document]:
        kept = []
        for ranked in self.rank(query, [document.page_content for document in documents]):
            document = documents[ranked["corpus_id"]]
            added = {"relevance_score": ranked["probability"], "paths": ranked["paths"]}
            kept.append(document.model_copy(update={"metadata": document.metadata | added}))
        return kept


class LatticeworkCrossEncoder(BaseCrossEncoder):
    """The `model` of a `CrossEncoderReranker`. Its scores are logits."""

    def __init__(self, pipeline: Any = None, knowledge: Any = None) -> None:
        self.fields = RerankFields(pipeline=pipeline, knowledge=knowledge)

    def score(self, text_pairs: list[tuple[str, str]]) -> list[float]:
        scores: list[float] = self.fields.pipeline.predict(text_pairs, **self.fields.options)
        return scores


class LatticeworkSqlTool(StructuredTool):
    """Answers an agent's questions from one database. `options` are the pipeline's keywords, such as `max_rows`."""

    def __init__(
        self,
        database: Any,
        pipeline: ShadowGnnPipeline | None = None,
        name: str = NAME,
        description: str | None = None,
        **options: Any,
    ) -> None:
        asker = DatabaseAsker(database, pipeline, **options)
        super().__init__(name=name, description=description or asker.description, func=asker.ask, args_schema=Question)
