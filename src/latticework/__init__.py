"""Small models that take structure as an input. Importing the package registers their tasks with transformers."""

from latticework.lattice_ner import FlatCollator, FlatConfig, FlatModel, FlatPipeline, FlatTokenizer, Lexicon
from latticework.registry import FAMILY

__all__ = ["FlatCollator", "FlatConfig", "FlatModel", "FlatPipeline", "FlatTokenizer", "Lexicon"]

for _member in FAMILY.values():
    _member.register()
