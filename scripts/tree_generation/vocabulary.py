"""The shipped checkpoint's words, and the embeddings that they start from."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor
from transformers import AutoTokenizer
from wordfreq import top_n_list

from latticework import IterativeExpansionPipeline
from latticework.modeling.iterative_expansion import EMBEDDING_STD
from latticework.structures.tree.usage import Usage
from latticework.tokenization.iterative_expansion import LATER
from latticework.training.iterative_expansion_models import new_iterative_expansion, with_vocabularies
from scripts.tree_generation.corpus import COMMON, Corpus, commonest_words
from scripts.tree_generation.wordnet import parts_of_speech

EMBEDDINGS = "FacebookAI/roberta-base"
PIECES = 1200  # for the words that have none of their own
WHOLE = 3  # the count from which a word has a piece
FURTHER_WORDS = 15_000  # up to this rank, a word also has one if RoBERTa does
LEXICON_WORDS = 25_000  # up to this rank, WordNet tells the parts of speech of words that the corpus lacks
SIDES_SAMPLE = 60_000  # sentences
RIDGE = 0.3
VOWEL_MARK = 2.0  # the length of what is added to a word that begins with a vowel, which "an" depends on
SWITCHES: dict[str, Any] = {"fills_gaps": True, "coins_words": False}


def untrained(corpus: Corpus) -> IterativeExpansionPipeline:
    """Start each piece from the main components of RoBERTa's embedding of it, and its bias from its frequency."""
    sample = corpus.everyday[:SIDES_SAMPLE]
    words = whole_words(corpus.counts)
    grow = new_iterative_expansion(sample, vocab_size=PIECES, whole_words=words, folds_case=True, **SWITCHES)
    grow.tokenizer.usage = usage_of(corpus)
    pieces, width = grow.tokenizer.pieces, grow.model.config.hidden_size
    directions, sizes, _ = torch.linalg.svd(pretrained_vectors(pieces), full_matrices=False)
    vectors = torch.nn.functional.normalize((directions * sizes)[:, :width])
    grow.model.pieces.weight.data[:] = _with_vowel_marks(vectors * EMBEDDING_STD * width**0.5, pieces)
    grow.model.piece_bias.weight.data[0] = _half_log_counts(pieces, corpus.counts)
    return grow


def with_new_words(trained: IterativeExpansionPipeline, corpus: Corpus) -> IterativeExpansionPipeline:
    """Add the corpus's new words. A ridge regression over the old ones maps RoBERTa's embeddings to the model's."""
    old = trained.tokenizer
    old.folds_case = True
    grow = with_vocabularies(trained, whole_words(corpus.counts), usage_of(corpus), old.deprels, old.sides)
    pieces = grow.tokenizer.pieces
    new = [index for index in range(len(old), len(pieces)) if index not in grow.tokenizer.tag_ids.values()]
    if not new:
        return grow
    embeddings, bias = grow.model.pieces.weight.data, grow.model.piece_bias.weight.data[0]
    # New words are rare, so the rarer of the old ones show best what they will be like.
    alike = [index for index, piece in enumerate(old.pieces) if WHOLE <= corpus.counts[piece] < 10 * COMMON]
    vectors, centre = pretrained_vectors(pieces), embeddings[alike].mean(dim=0)
    vectors = vectors - vectors[alike].mean(dim=0)
    known = vectors[alike]
    gram = known.T @ known + RIDGE * torch.eye(known.size(1))
    embeddings[new] = centre + vectors[new] @ torch.linalg.solve(gram, known.T @ (embeddings[alike] - centre))
    if not old.tag_ids:  # the first release's recipe made no marks
        embeddings[:] = _with_vowel_marks(embeddings, pieces)
    expected = _half_log_counts(pieces, corpus.counts)
    bias[new] = expected[new] + (bias - expected)[alike].mean()
    return grow


def whole_words(counts: Counter[str]) -> list[str]:
    """Return the corpus's usual words, and the language's commonest ones in their usual case."""
    words = [form for form, count in counts.items() if count >= WHOLE]
    covered = set(commonest_words())
    for word in top_n_list("en", FURTHER_WORDS):
        spellings = [word, word.capitalize(), word.upper()]
        usual = min(spellings, key=lambda form: (-counts[form], len(_pretrained_ids(form))))
        if word.isalnum() and word.isascii() and (word in covered or len(_pretrained_ids(usual)) == 1):
            words.append(usual)
    return words


def usage_of(corpus: Corpus) -> Usage:
    usage, senses = Usage.count(corpus.sentences), parts_of_speech()
    for word in top_n_list("en", LEXICON_WORDS):
        if word in senses and not usage.tags_of(word):
            usage.lexicon[word] = dict.fromkeys([senses[word].most_common(1)[0][0]], 1)
    return usage


def pretrained_vectors(pieces: Sequence[str]) -> Tensor:
    """Return RoBERTa's embedding of each piece, centred and of length 1."""
    with safe_open(hf_hub_download(EMBEDDINGS, "model.safetensors"), "pt") as weights:
        table = weights.get_tensor("roberta.embeddings.word_embeddings.weight")
    vectors = torch.stack([table[_pretrained_ids(piece)].mean(dim=0) for piece in pieces])
    return torch.nn.functional.normalize(vectors - vectors.mean(dim=0))


@cache
def _pretrained_tokenizer() -> Any:
    return AutoTokenizer.from_pretrained(EMBEDDINGS).backend_tokenizer


def _pretrained_ids(piece: str) -> list[int]:
    text = piece.removeprefix(LATER) if piece.startswith(LATER) else f" {piece}"
    ids: list[int] = _pretrained_tokenizer().encode(text, add_special_tokens=False).ids
    return ids


def _with_vowel_marks(embeddings: Tensor, pieces: Sequence[str]) -> Tensor:
    """Stretch the direction in which words that begin with a vowel already differ from the others."""
    has_vowel = torch.tensor([piece[0].lower() in "aeiou" for piece in pieces])
    direction = embeddings[has_vowel].mean(dim=0) - embeddings[~has_vowel].mean(dim=0)
    marked: Tensor = embeddings + VOWEL_MARK * has_vowel[:, None] * direction / direction.norm()
    return marked


def _half_log_counts(pieces: Sequence[str], counts: Counter[str]) -> Tensor:
    return torch.tensor([counts[piece] + 1.0 for piece in pieces]).log() / 2
