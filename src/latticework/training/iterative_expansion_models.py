"""Makes `tree-generation` models: new ones for a treebank, and trained ones with room for another."""

from collections import Counter
from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any

import torch
from tokenizers.models import BPE

from latticework.structures.tree.trees import Sentence
from latticework.structures.tree.usage import Usage
from latticework.tokenization.iterative_expansion import LATER, vocabularies, with_pieces
from latticework.tree_generation import (
    IterativeExpansionConfig,
    IterativeExpansionModel,
    IterativeExpansionPipeline,
    IterativeExpansionTokenizer,
)

MAX_NEW_WORDS = 8000
FOREIGN_BIAS = -10.0  # on the words of a language that the model is leaving
TOKENIZER_OPTIONS = ("vocab_size", "subwords", "binary", "whole_words", "num_rounds")


def new_iterative_expansion(sentences: Sequence[Sentence], **settings: Any) -> IterativeExpansionPipeline:
    """`settings` are fields of the config, or options of the tokenizer's `create`."""
    options = {name: settings.pop(name) for name in TOKENIZER_OPTIONS if name in settings}
    tokenizer = IterativeExpansionTokenizer.create(sentences, **options)
    model = IterativeExpansionModel(IterativeExpansionConfig(**_sizes(tokenizer), **settings))
    return IterativeExpansionPipeline(model=model, tokenizer=tokenizer, device="cpu")


def adapt_iterative_expansion(
    trained: IterativeExpansionPipeline, sentences: Sequence[Sentence]
) -> IterativeExpansionPipeline:
    """Take the treebank's labels, expansions and usage in place of the old ones, and add its new pieces."""
    old = trained.tokenizer
    deprels, sides = vocabularies(sentences, old.binary)
    counts, backend = Counter(word.form for sentence in sentences for word in sentence), old.backend_tokenizer
    letters = [piece for form in sorted(counts) for piece in (form[0], *(LATER + letter for letter in form[1:]))]
    new = [form for form, _ in counts.most_common() if backend.token_to_id(form) is None]
    words = [] if trained.model.config.coins_words else new[:MAX_NEW_WORDS]  # or else it could never write them
    pieces = [*letters, *words] if isinstance(backend.model, BPE) else sorted(counts)
    special = {"pad_token": old.pad_token, "unk_token": old.unk_token}
    tokenizer = IterativeExpansionTokenizer(
        deprels,
        sides,
        old.binary,
        old.num_rounds,
        Usage.count(sentences),
        tokenizer_object=with_pieces(backend, pieces),
        **special,
    )
    config = deepcopy(trained.model.config)
    config.update(_sizes(tokenizer))
    model = IterativeExpansionModel(config)

    weights, known = model.state_dict(), trained.model.state_dict()
    before, after = _row_names(old), _row_names(tokenizer)
    for name, weight in weights.items():
        if name in after:
            rows = {row: index for index, row in enumerate(before[name])}
            kept = [index for index, row in enumerate(after[name]) if row in rows]
            weight[kept] = known[name][[rows[after[name][index]] for index in kept]]
        else:
            weight[tuple(map(slice, known[name].shape))] = known[name]
    if words:
        _start_words(model, tokenizer, old, counts)
    return IterativeExpansionPipeline(model=model, tokenizer=tokenizer, device="cpu")


@torch.no_grad()
def _start_words(
    model: IterativeExpansionModel,
    new: IterativeExpansionTokenizer,
    old: IterativeExpansionTokenizer,
    counts: Counter[str],
) -> None:
    """Start a new word between its old pieces and chance, with the bias of a known word that is as frequent."""
    embeddings, bias = model.pieces.weight, model.piece_bias.weight[0]
    frequencies = torch.zeros_like(bias)
    for form, count in counts.items():
        frequencies[ids := new.spell(form)] += count
        if ids[0] >= len(old) and len(ids) == 1:
            embeddings[ids] = (embeddings[ids] + embeddings[old.spell(form)].mean(dim=0)) / 2**0.5
    is_seen, is_old = frequencies > 0, torch.arange(len(bias)) < len(old)
    expected = frequencies.clamp(min=0.1).log() / 2
    bias[~is_old] = expected[~is_old] + (bias - expected)[is_old & is_seen].mean().nan_to_num()
    if frequencies[~is_old].sum() > frequencies.sum() / 2:
        bias[is_old & ~is_seen] += FOREIGN_BIAS


def _sizes(tokenizer: IterativeExpansionTokenizer) -> dict[str, Any]:
    left, right = (len(sides) + 1 for sides in tokenizer.sides)
    return {
        "vocab_size": len(tokenizer),
        "num_deprels": len(tokenizer.deprels) + 2,
        "num_left_sides": left,
        "num_right_sides": right,
    }


def _row_names(tokenizer: IterativeExpansionTokenizer) -> dict[str, Sequence[Hashable]]:
    """Name the rows of each weight that runs over labels or sides."""
    deprels = [0, 1, *tokenizer.deprels]
    names: dict[str, Sequence[Hashable]] = {"deprels.weight": deprels}
    names["expansions.deprels.weight"] = [(side, name) for side in range(2) for name in deprels]
    for side, known in zip(("left", "right"), tokenizer.sides, strict=True):
        names |= {f"expansions.{side}.head.{part}": [None, *known] for part in ("weight", "bias")}
    return names
