"""`lattice-ner`: FLAT's classes. A checkpoint's references to its own code all point at this module."""

from latticework.configuration.flat import FlatConfig
from latticework.modeling.flat import FlatForTokenClassification, FlatModel
from latticework.pipelines.flat import FlatPipeline
from latticework.structures.lexicon.lexicon import Lexicon
from latticework.tokenization.collators.flat import FlatCollator
from latticework.tokenization.flat import FlatTokenizer

__all__ = [
    "FlatCollator",
    "FlatConfig",
    "FlatForTokenClassification",
    "FlatModel",
    "FlatPipeline",
    "FlatTokenizer",
    "Lexicon",
]
