"""Small models that take structure as an input. Importing the package registers their tasks with transformers."""

from latticework.lattice_ner import FlatCollator, FlatConfig, FlatModel, FlatPipeline, FlatTokenizer, Lexicon
from latticework.passage_rerank import KermCollator, KermConfig, KermModel, KermPipeline, KermTokenizer, KnowledgeGraph
from latticework.registry import FAMILY
from latticework.text2sql import (
    Database,
    ShadowGnnCollator,
    ShadowGnnConfig,
    ShadowGnnModel,
    ShadowGnnPipeline,
    ShadowGnnTokenizer,
)

__all__ = [
    "Database",
    "FlatCollator",
    "FlatConfig",
    "FlatModel",
    "FlatPipeline",
    "FlatTokenizer",
    "KermCollator",
    "KermConfig",
    "KermModel",
    "KermPipeline",
    "KermTokenizer",
    "KnowledgeGraph",
    "Lexicon",
    "ShadowGnnCollator",
    "ShadowGnnConfig",
    "ShadowGnnModel",
    "ShadowGnnPipeline",
    "ShadowGnnTokenizer",
]

for _member in FAMILY.values():
    _member.register()
