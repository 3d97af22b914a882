"""Small models that take structure as an input. Importing the package registers their tasks with transformers."""

from latticework.drawings.flat import draw_entities
from latticework.drawings.iterative_expansion import draw_tree
from latticework.drawings.kerm import draw_ranking
from latticework.drawings.shadowgnn import draw_query
from latticework.integrations.predictor import Predictor
from latticework.io.faults import skip_bad_records
from latticework.lattice_ner import FlatCollator, FlatConfig, FlatModel, FlatPipeline, FlatTokenizer, Lexicon
from latticework.passage_rerank import KermCollator, KermConfig, KermModel, KermPipeline, KermTokenizer, KnowledgeGraph
from latticework.registry import FAMILY, checkpoint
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
    "Predictor",
    "ShadowGnnCollator",
    "ShadowGnnConfig",
    "ShadowGnnModel",
    "ShadowGnnPipeline",
    "ShadowGnnTokenizer",
    "checkpoint",
    "draw_entities",
    "draw_query",
    "draw_ranking",
    "draw_tree",
    "skip_bad_records",
]

for _member in FAMILY.values():
    _member.register()
