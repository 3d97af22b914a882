"""`passage-rerank` and `text2sql` for LlamaIndex. Without a `pipeline`, each class loads the shipped model."""

from typing import Any

try:
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle
    from llama_index.core.tools import FunctionTool, ToolMetadata
except ImportError as error:
    raise ImportError("This needs LlamaIndex: pip install 'latticework[llama-index]'") from error

from latticework.integrations.fields import Question, RerankFields
from latticework.integrations.sql_tool import NAME, DatabaseAsker
from latticework.pipelines.shadowgnn import ShadowGnnPipeline


class LatticeworkRerank(RerankFields, BaseNodePostprocessor):
    """Keeps the `top_n` nodes, unchanged, with scores from 0 to 1. It reads what an embedding model would of each."""

    @classmethod
    def class_name(cls) -> str:
        return cls.__name__

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise ValueError("Re-ranking needs the query: give query_str or query_bundle.")
        ranking = self.rank(query_bundle.query_str, [found.node.get_content(MetadataMode.EMBED) for found in nodes])
        return [NodeWithScore(node=nodes[r["corpus_id"]].node, score=r["probability"]) for r in ranking]


class LatticeworkSqlTool(FunctionTool):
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
        super().__init__(asker.ask, ToolMetadata(description or asker.description, name, Question))
