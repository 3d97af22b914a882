"""`lattice-ner`: FLAT's classes. A checkpoint's references to its own code all point at this module."""

from latticework.configuration.flat import FlatConfig
from latticework.modeling.flat import FlatModel
from latticework.pipelines.flat import FlatPipeline
from latticework.tokenization.flat import FlatCollator, FlatTokenizer
from latticework.tokenization.lexicon import Lexicon

__all__ = ["FlatCollator", "FlatConfig", "FlatModel", "FlatPipeline", "FlatTokenizer", "Lexicon"]
