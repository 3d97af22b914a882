"""`tree-generation`: Iterative Expansion's classes. A checkpoint's references to its own code all point here."""

from latticework.configuration.iterative_expansion import IterativeExpansionConfig
from latticework.modeling.iterative_expansion import IterativeExpansionModel
from latticework.pipelines.iterative_expansion import IterativeExpansionPipeline
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer

__all__ = [
    "IterativeExpansionCollator",
    "IterativeExpansionConfig",
    "IterativeExpansionModel",
    "IterativeExpansionPipeline",
    "IterativeExpansionTokenizer",
]
