"""Makes `tree-generation` models: new ones for a treebank, and trained ones with room for another."""

import json
from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any

from tokenizers import Tokenizer

from latticework.configuration.trees import Sentence
from latticework.tokenization.iterative_expansion import LATER, vocabularies
from latticework.tokenization.usage import Usage
from latticework.tree_generation import (
    IterativeExpansionConfig,
    IterativeExpansionModel,
    IterativeExpansionPipeline,
    IterativeExpansionTokenizer,
)

TOKENIZER_OPTIONS = ("vocab_size", "subwords", "binary", "num_rounds")


def new_iterative_expansion(sentences: Sequence[Sentence], **settings: Any) -> IterativeExpansionPipeline:
    """`settings` are fields of the config, or options of the tokenizer's `create`."""
    options = {name: settings.pop(name) for name in TOKENIZER_OPTIONS if name in settings}
    tokenizer = IterativeExpansionTokenizer.create(sentences, **options)
    model = IterativeExpansionModel(IterativeExpansionConfig(**_sizes(tokenizer), **settings))
    return IterativeExpansionPipeline(model=model, tokenizer=tokenizer, device="cpu")


def adapt_iterative_expansion(
    trained: IterativeExpansionPipeline, sentences: Sequence[Sentence]
) -> IterativeExpansionPipeline:
    """Take the treebank's labels, expansions and usage in place of the old ones, and add its new characters."""
    old = trained.tokenizer
    deprels, sides = vocabularies(sentences, old.binary)
    backend = json.loads(old.backend_tokenizer.to_str())
    pieces, forms = backend["model"]["vocab"], sorted({word.form for sentence in sentences for word in sentence})
    letters = [piece for form in forms for piece in (form[0], *(LATER + letter for letter in form[1:]))]
    for piece in letters if backend["model"]["type"] == "BPE" else forms:
        pieces.setdefault(piece, len(pieces))
    special = {"pad_token": old.pad_token, "unk_token": old.unk_token}
    tokenizer = IterativeExpansionTokenizer(
        deprels,
        sides,
        old.binary,
        old.num_rounds,
        Usage.count(sentences),
        tokenizer_object=Tokenizer.from_str(json.dumps(backend)),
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
    return IterativeExpansionPipeline(model=model, tokenizer=tokenizer, device="cpu")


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
