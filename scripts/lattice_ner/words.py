"""Builds FLAT's dictionary and word vectors from jieba's word list, spaCy's Chinese vectors and OpenCC's tables."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from opencc import OpenCC

from latticework.configuration.flat import UNKNOWN_ID
from latticework.io.files import read_lines
from latticework.structures.lexicon.dictionary import Dictionary
from latticework.text.characters import fold_width
from latticework.tokenization.flat import SPECIAL_TOKENS
from latticework.training.flat_models import WordVectors
from scripts.common.corpus_folder import corpus_folder

WORD = re.compile(r"[\u4e00-\u9fff]{1,16}|[A-Za-z]{2,16}")
QUOTES = {"「": "“", "」": "”", "『": "‘", "』": "’"}


def build_word_vectors(width: int = 128) -> WordVectors:
    variants = _variants()
    fold = Dictionary(variants=variants).fold_variants
    keys = [line.split("\t") for line in read_lines(corpus_folder("ner") / "vectors/zh_fasttext_keys.tsv.gz")]
    ids: dict[str, int] = {}
    for key, row in sorted(keys, key=lambda entry: fold(entry[0]) != entry[0]):  # a simplified key's row wins
        if WORD.fullmatch(word := fold(fold_width(key))):
            ids.setdefault(word, len(SPECIAL_TOKENS) + int(row))

    types: dict[str, str | None] = dict.fromkeys(ids)
    jieba = [line.split(" ") for line in read_lines(_jieba_dictionary())]
    for word, _, tag in sorted(jieba, key=lambda entry: int(entry[1])):  # the commonest spelling's tag wins
        types[fold(fold_width(word))] = tag
    dictionary = Dictionary(types, {word: ids.get(word, UNKNOWN_ID) for word in types}, variants)

    lines = read_lines(corpus_folder("ner") / "vectors/zh_fasttext_20k.300d.vec.gz")[1:]
    vectors = torch.from_numpy(np.array([line.rstrip(" ").split(" ")[1:] for line in lines], dtype=np.float32))
    return WordVectors(dictionary, torch.cat([torch.zeros(len(SPECIAL_TOKENS), width), reduce(vectors, width)]))


def reduce(vectors: torch.Tensor, width: int) -> torch.Tensor:
    """Project onto the first principal components, and scale to unit length."""
    centred = torch.nn.functional.normalize(vectors)
    centred -= centred.mean(dim=0)
    _, components = torch.linalg.eigh(centred.T @ centred)
    return torch.nn.functional.normalize(centred @ components.flip(1)[:, :width])


def _variants() -> dict[str, str]:
    """Map each traditional character to its simplified form, where that is a single character."""
    simplify = OpenCC("t2s").convert
    characters = map(chr, range(0x3400, 0xA000))
    pairs = {character: simplify(simplify(character)) for character in characters}
    return QUOTES | {old: new for old, new in pairs.items() if new != old and len(new) == 1}


def _jieba_dictionary() -> Path:
    spec = find_spec("jieba")
    if spec is None or spec.origin is None:
        raise SystemExit("The recipes need their extra: pip install '.[recipes]'")
    return Path(spec.origin).with_name("dict.txt")
