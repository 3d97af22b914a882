"""`passage-rerank`: KERM's classes. A checkpoint's references to its own code all point at this module."""

from latticework.configuration.kerm import KermConfig
from latticework.modeling.kerm import KermModel
from latticework.pipelines.kerm import KermPipeline
from latticework.tokenization.kerm import KermTokenizer
from latticework.tokenization.kerm_collator import KermCollator
from latticework.tokenization.knowledge_graph import KnowledgeGraph

__all__ = ["KermCollator", "KermConfig", "KermModel", "KermPipeline", "KermTokenizer", "KnowledgeGraph"]
