"""`text2sql`: ShadowGNN's classes. A checkpoint's references to its own code all point at this module."""

from latticework.configuration.shadowgnn import ShadowGnnConfig
from latticework.modeling.shadowgnn import ShadowGnnModel
from latticework.pipelines.shadowgnn import ShadowGnnPipeline
from latticework.structures.database.database import Database
from latticework.tokenization.collators.shadowgnn import ShadowGnnCollator
from latticework.tokenization.shadowgnn import ShadowGnnTokenizer

__all__ = [
    "Database",
    "ShadowGnnCollator",
    "ShadowGnnConfig",
    "ShadowGnnModel",
    "ShadowGnnPipeline",
    "ShadowGnnTokenizer",
]
