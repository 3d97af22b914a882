"""`passage-rerank`: KERM's classes. A checkpoint's references to its own code all point at this module."""

from latticework.configuration.kerm import KermConfig
from latticework.modeling.kerm import KermModel
from latticework.pipelines.kerm import KermPipeline
from latticework.structures.graph.knowledge_graph import KnowledgeGraph
from latticework.tokenization.collators.kerm import KermCollator
from latticework.tokenization.kerm import KermTokenizer

__all__ = ["KermCollator", "KermConfig", "KermModel", "KermPipeline", "KermTokenizer", "KnowledgeGraph"]
