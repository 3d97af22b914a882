"""Makes `tree-generation` models: new ones for a treebank, and trained ones with room for another."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import torch
from tokenizers.models import BPE
from torch import Tensor

from latticework.configuration.iterative_expansion import UNKNOWN_ID
from latticework.structures.tree.levels import GOES_ON, Side
from latticework.structures.tree.trees import Sentence, lift, to_plan
from latticework.structures.tree.usage import Usage
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator
from latticework.tokenization.iterative_expansion import LATER, TAG_PIECES, vocabularies, with_pieces
from latticework.tree_generation import (
    IterativeExpansionConfig,
    IterativeExpansionModel,
    IterativeExpansionPipeline,
    IterativeExpansionTokenizer,
)

MAX_NEW_WORDS = 8000
NEVER = -20.0  # the bias of a piece that is not to be written
NEW_SPREAD = 0.15  # of the noise that tells new words apart; more would drown their frequencies
UNSEEN_COUNT = 0.2  # of a new piece or a side that the treebank does not use
OBSOLETE_COUNT = 1e-4  # of such an old piece
MATCHED_WORDS, SINKHORN_STEPS = 1200, 30
RARE_SHARE, FOREIGN_SHARE = 1e-5, 0.6  # of all words
TOKENIZER_OPTIONS = ("vocab_size", "subwords", "binary", "whole_words", "num_rounds", "folds_case")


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
    old, usage = trained.tokenizer, Usage.count(sentences)
    counts = Counter(word.form for sentence in sentences for word in sentence)
    is_foreign = _is_foreign(counts, old.usage)
    if not isinstance(old.backend_tokenizer.model, BPE):
        pieces = sorted(counts)
    else:
        pieces = [piece for form in sorted(counts) for piece in (form[0], *(LATER + letter for letter in form[1:]))]
        if is_foreign:  # further text will have these letters in other places
            pieces += [start + letter for letter in sorted(set("".join(counts))) for start in ("", LATER)]
        # Much of any further text in a new language is unseen words. Those seen once teach the model to spell them.
        new = [form for form, count in counts.most_common() if count > is_foreign and not _has_piece(old, form)]
        if is_foreign or not trained.model.config.coins_words:  # or else it could never write them
            pieces += new[:MAX_NEW_WORDS]
    adapted = with_vocabularies(trained, pieces, usage, *vocabularies(sentences, old.binary))
    piece_counts = _start_pieces(adapted, old, is_foreign)
    if is_foreign:
        adapted.model.config.coins_words = True
        _match_frequencies(adapted, sentences, piece_counts)
    else:
        usage.lexicon = old.usage.lexicon | usage.lexicon  # a small treebank must not make the other words unknown
    return adapted


def with_vocabularies(
    trained: IterativeExpansionPipeline,
    pieces: Iterable[str],
    usage: Usage,
    deprels: Sequence[str],
    sides: Sequence[Sequence[Side]],
) -> IterativeExpansionPipeline:
    """Copy a model, with more pieces and with these labels and sides. What it did not have starts at random."""
    old = trained.tokenizer
    tokenizer = IterativeExpansionTokenizer(
        deprels,
        sides,
        old.binary,
        old.num_rounds,
        usage,
        old.folds_case,
        tokenizer_object=with_pieces(old.backend_tokenizer, [*pieces, *TAG_PIECES.values()]),
        pad_token=old.pad_token,
        unk_token=old.unk_token,
    )
    config = deepcopy(trained.model.config)
    config.update(_sizes(tokenizer) | {"format_version": config.newest_format})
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
    new_tags = [index for index in tokenizer.tag_ids.values() if index >= len(old)]
    weights["pieces.weight"][new_tags] = 0.0
    weights["piece_bias.weight"][0, new_tags] = NEVER
    return IterativeExpansionPipeline(model=model, tokenizer=tokenizer, device="cpu")


def _has_piece(tokenizer: IterativeExpansionTokenizer, form: str) -> bool:
    return tokenizer.backend_tokenizer.token_to_id(form) is not None


def _is_foreign(counts: Counter[str], usage: Usage) -> bool:
    """Tell whether most of a text's words are new to a model, or as rare to it as "de" is in English."""
    seen = Counter({form: sum(tags.values()) for form, tags in usage.lexicon.items()})
    least = RARE_SHARE * seen.total()
    usual = {form.lower() for form, count in seen.items() if count >= least} or set(usage.labels)  # of format 1
    words = Counter({form: count for form, count in counts.items() if form.isalpha()})
    return sum(count for form, count in words.items() if form.lower() not in usual) > FOREIGN_SHARE * words.total()


def _piece_tags(tokenizer: IterativeExpansionTokenizer) -> dict[int, Counter[str]]:
    """Count each piece's uses by part of speech. A word's later pieces are a kind of their own."""
    tags: dict[int, Counter[str]] = {}
    for form, counts in tokenizer.usage.lexicon.items():
        for rank, piece in enumerate(tokenizer.spell(form)):
            tags.setdefault(piece, Counter()).update({LATER: sum(counts.values())} if rank else counts)
    return tags


@torch.no_grad()
def _start_pieces(adapted: IterativeExpansionPipeline, old: IterativeExpansionTokenizer, is_foreign: bool) -> Tensor:
    """Start a new piece near the old ones of its kind, with a bias from its frequency. Return all pieces' counts.

    In a new language, whatever has letters is new: French "on" has nothing to do with the English word.
    """
    tokenizer, tags = adapted.tokenizer, _piece_tags(adapted.tokenizer)
    embeddings, bias = adapted.model.pieces.weight, adapted.model.piece_bias.weight[0]
    is_new = torch.arange(len(bias)) >= len(old)
    if is_foreign:
        is_new[[piece for piece in tags if tokenizer.pieces[piece].removeprefix(LATER).isalpha()]] = True
    is_new[list(tokenizer.tag_ids.values())] = False
    counts = torch.where(is_new, UNSEEN_COUNT, OBSOLETE_COUNT)
    counts[list(tags)] = torch.tensor([float(uses.total()) for uses in tags.values()])
    counts[UNKNOWN_ID] += (counts == 1).sum()  # Good and Turing's estimate

    centres, anywhere = _centres(embeddings, old), embeddings[: len(old)].mean(dim=0)
    for piece in is_new.nonzero().flatten().tolist():
        guess = LATER if tokenizer.pieces[piece].startswith(LATER) else "NOUN"
        kind = tags[piece].most_common(1)[0][0] if piece in tags else guess
        embeddings[piece] = centres.get(kind, anywhere) + NEW_SPREAD * torch.randn_like(anywhere)

    expected = counts.log() / 2  # a trained bias is about half a log-frequency; the embedding does the rest
    is_shared = ~is_new & (counts >= 1)
    bias[is_new] = expected[is_new] + (bias - expected)[is_shared].mean().nan_to_num()
    return counts


def _centres(embeddings: Tensor, tokenizer: IterativeExpansionTokenizer) -> dict[str, Tensor]:
    """Average the embeddings of each kind of piece."""
    members: dict[str, list[int]] = {}
    for index, piece in enumerate(tokenizer.pieces):
        if counts := {LATER: 1} if piece.startswith(LATER) else tokenizer.usage.lexicon.get(piece):
            members.setdefault(max(counts, key=counts.__getitem__), []).append(index)
    return {kind: embeddings[indices].mean(dim=0) for kind, indices in members.items()}


def _side_counts(tokenizer: IterativeExpansionTokenizer, sentences: Sequence[Sentence]) -> list[Tensor]:
    nodes = [node for sentence in sentences for node in to_plan(lift(sentence), tokenizer.binary).nodes()]
    lefts = [tuple(child.label for child in node.left) for node in nodes]
    rights = [tuple(child.label for child in node.right) for node in nodes]
    for node in nodes:
        later_pieces = len(tokenizer.spell(node.form or "")) - 1
        lefts += [()] * later_pieces
        rights += [GOES_ON] * later_pieces
    counts = []
    for is_right, sides in ((False, lefts), (True, rights)):
        ids = torch.tensor([tokenizer.side_id(side, is_right) for side in sides])
        counts.append(ids.bincount(minlength=len(tokenizer.sides[is_right]) + 1) + UNSEEN_COUNT)
    return counts


@torch.no_grad()
def _match_frequencies(adapted: IterativeExpansionPipeline, sentences: Sequence[Sentence], pieces: Tensor) -> None:
    """Shift the biases until the model expects each piece and side as often as the treebank has it.

    A bias of the log-frequency is not enough, as the network adds its own leanings, which are the old language's.
    """
    model, tokenizer = adapted.model, adapted.tokenizer
    stride = sum(map(len, sentences)) // MATCHED_WORDS + 1
    batch, _ = IterativeExpansionCollator(tokenizer, model.config, controls=False).encode(sentences[::stride])
    layers = model.terminal_norm, model.expansions.left, model.expansions.right
    outputs: dict[object, Tensor] = {}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda layer, _, out: outputs.update({layer: out})))
        model(**batch)
    states, left_logits, right_logits = (outputs[layer] for layer in layers)
    lefts, rights = _side_counts(tokenizer, sentences)
    model.piece_bias.weight.add_(_shifts(model.piece_logits(states), pieces))
    model.expansions.left.head.bias.add_(_shifts(left_logits, lefts))
    model.expansions.right.head.bias.add_(_shifts(right_logits, rights))


def _shifts(logits: Tensor, counts: Tensor) -> Tensor:
    """Find what to add to (examples, classes) logits so that their mean softmax follows the counts, by Sinkhorn."""
    odds = logits.log_softmax(dim=-1).clamp(min=-60).exp()
    shares, factors = counts / counts.sum(), torch.ones_like(counts)
    for _ in range(SINKHORN_STEPS):
        factors = shares * len(odds) / ((odds @ factors).reciprocal() @ odds)
    return factors.log()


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
