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
from latticework.tree_generation import (
    IterativeExpansionCollator,
    IterativeExpansionConfig,
    IterativeExpansionModel,
    IterativeExpansionPipeline,
    IterativeExpansionTokenizer,
)

__all__ = [
    "Database",
    "FlatCollator",
    "FlatConfig",
    "FlatModel",
    "FlatPipeline",
    "FlatTokenizer",
    "IterativeExpansionCollator",
    "IterativeExpansionConfig",
    "IterativeExpansionModel",
    "IterativeExpansionPipeline",
    "IterativeExpansionTokenizer",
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
