"""A request's controls, checked against each other before anything is generated."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticework.configuration.iterative_expansion import IterativeExpansionConfig
from latticework.pipelines.checks import checked_number, checked_texts
from latticework.pipelines.generation.plans import check_labels, phrases_of, read_outline
from latticework.structures.tree.levels import Constraint, Slot
from latticework.structures.tree.trees import MAX_WORDS, Node, Sentence, covers
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer

DEFAULT_MAX_WORDS = 60
MAX_LETTERS = 60
MAX_KEYWORDS = 32
MAX_BANNED_WORDS = 100_000

Bias = NDArray[np.float64]  # to add to logits; minus infinity for what is banned


@dataclass
class Controls:
    plan: Node
    heads: list[int] | None  # of a given tree, whose plan has its crossing arcs lifted
    original: Sentence | None  # the sentence to rewrite
    keywords: dict[str, str | None]  # each with the part of speech that it must have
    usual_tags: dict[str, dict[str, int]]  # the lexicon's counts for each keyword
    constraints: list[Constraint]
    banned_words: set[str]  # in lower case
    min_words: int
    max_words: int
    is_sized: bool  # whether the request bounds the length
    temperature: float
    top_p: float
    num_redraws: int
    num_rounds: int
    side_bias: list[Bias]  # of left and of right sides: the log of their boost
    piece_bias: list[Bias]  # of a word's first and of its later pieces

    @property
    def is_guided(self) -> bool:
        """Whether the request gives any words, or a tree."""
        return bool(self.keywords) or self.plan.size > 1

    def fault_of(self, sentence: Sentence) -> str | None:
        """Check the controls that only a finished sentence can be held to."""
        for keyword, tag in self.keywords.items():
            if tag and not any((word.form, word.upos) == (keyword, tag) for word in sentence):
                return f"does not use {keyword!r} as {tag}"
        phrases = phrases_of(sentence, MAX_LETTERS) if self.banned_words else ()
        if banned := [phrase for phrase, _ in phrases if phrase in self.banned_words]:
            return f"has the banned {banned[0]!r}"
        if self.original and _lower_forms(sentence) == _lower_forms(self.original):
            return "is the sentence to rewrite itself"
        return None


def read_controls(
    request: Mapping[str, Any],
    tokenizer: IterativeExpansionTokenizer,
    config: IterativeExpansionConfig,
    choose: Callable[[list[Node]], Node],
) -> Controls:
    """`request` has no `None` values. `choose` picks one of a template's plans."""
    labels, boost = tokenizer.labels, request.get("boost", {})
    if not isinstance(boost, Mapping):
        raise TypeError(f"boost must be a dict of labels and factors, not {type(boost).__name__}.")
    required, banned = (checked_texts(name, request.get(name, ()), MAX_KEYWORDS) for name in ("require", "ban"))
    check_labels([*required, *banned, *boost], labels)
    allowed = [label for label in labels if not any(covers(name, label) for name in banned)]
    outline = read_outline(request, tokenizer, allowed, config.num_template_trees)
    keywords = _keywords(request.get("keywords", ()), config.upos)
    ban_words = checked_texts("ban_words", request.get("ban_words", ()), MAX_BANNED_WORDS)
    banned_words = {word.casefold() for word in ban_words}
    forms = [node.form for node in outline.plans[0].nodes() if node.form]
    if long := [form for form in (*keywords, *forms, *banned_words) if len(form) > MAX_LETTERS]:
        raise ValueError(f"A word may have {MAX_LETTERS} characters, but one has {len(long[0])}.")
    if clash := [form for form in (*keywords, *forms) if form.casefold() in banned_words]:
        raise ValueError(f"{clash[0]!r} is both asked for and banned.")

    plan = choose(outline.plans) if len(outline.plans) > 1 else outline.plans[0]
    planned = [node.label.name for node in plan.nodes()[1:]]
    if clash := [name for name in planned if any(covers(ban, name) for ban in banned)]:
        raise ValueError(f"{clash[0]} is banned, but the template or tree has it.")
    if clash := [name for name in required if not any(covers(name, label) for label in allowed)]:
        raise ValueError(f"{clash[0]} is both required and banned.")
    constraints = [Constraint(keyword, upos=tag) for keyword, tag in keywords.items() if keyword not in forms]
    constraints += [
        Constraint(name, True)
        for name in required
        if not any(covers(name, other) for other in [*planned, *set(required) - {name}])
    ]
    min_words, max_words = _bounds(request, Slot(plan, constraints=constraints), bool(plan.growing and allowed))
    usual_top_p = (config.default_keyword_top_p if keywords else None) or config.default_top_p
    return Controls(
        plan=plan,
        heads=outline.heads,
        original=outline.original,
        keywords=keywords,
        usual_tags={keyword: tokenizer.usage.tags_of(keyword) for keyword in keywords},
        constraints=constraints,
        banned_words=banned_words,
        min_words=min_words,
        max_words=max_words,
        is_sized="min_words" in request or "max_words" in request,
        temperature=request.get("temperature", config.default_temperature),
        top_p=request.get("top_p", usual_top_p),
        num_redraws=request.get("num_redraws", config.default_num_redraws if keywords or plan.size > 1 else 0),
        num_rounds=request.get("num_rounds", tokenizer.num_rounds),
        side_bias=_side_bias(tokenizer, boost, allowed),
        piece_bias=_piece_bias(tokenizer, banned_words),
    )


def _keywords(given: object, tags: Collection[str]) -> dict[str, str | None]:
    keywords: dict[str, str | None] = dict.fromkeys(checked_texts("keywords", given, MAX_KEYWORDS))
    for keyword, tag in given.items() if isinstance(given, Mapping) else ():
        if tag is not None and (not isinstance(tag, str) or tag.upper() not in tags):
            raise ValueError(f"{keyword!r} cannot be a {tag!r}. The parts of speech are: {', '.join(tags)}.")
        keywords[" ".join(keyword.split())] = tag and tag.upper()
    return keywords


def _bounds(request: Mapping[str, Any], root: Slot, may_grow: bool) -> tuple[int, int]:
    least, most = root.cost, MAX_WORDS if may_grow else root.plan.size
    if least > root.plan.size and not may_grow:
        raise ValueError("There is no room for all keywords and required labels: the sentence cannot grow.")
    min_words = request.get("min_words", 1)
    max_words = request.get("max_words", min(max(DEFAULT_MAX_WORDS, 2 * int(least), 2 * min_words), MAX_WORDS))
    if max(least, min_words) > min(most, max_words):
        raise ValueError(
            f"{min_words} to {max_words} words were asked for, but this request allows {least:.0f} to {most}."
        )
    return min_words, max_words


def _side_bias(tokenizer: IterativeExpansionTokenizer, boost: Mapping[str, Any], allowed: list[str]) -> list[Bias]:
    factors = {name: checked_number(f"boost of {name}", factor, 1e-30, 1e30) for name, factor in boost.items()}
    bias = {label: sum(math.log(f) for name, f in factors.items() if covers(name, label)) for label in allowed}
    bias |= dict.fromkeys(set(tokenizer.labels) - set(allowed), -math.inf)
    sides = [np.array([-math.inf, *[0.0] * len(known)]) for known in tokenizer.sides]
    for biases, known in zip(sides, tokenizer.sides, strict=True) if any(bias.values()) else ():
        biases[1:] = [sum(bias.get(name, 0.0) for name in {label.name for label in side}) for side in known]
    return sides


def _piece_bias(tokenizer: IterativeExpansionTokenizer, banned_words: set[str]) -> list[Bias]:
    first, later = tokenizer.piece_bias
    if banned_words:
        first = np.where([piece.casefold() in banned_words for piece in tokenizer.pieces], -np.inf, first)
        if first.max() == -np.inf:
            raise ValueError("ban_words leaves the model no word to write.")
    return [first, later]


def _lower_forms(sentence: Sentence) -> list[str]:
    return [word.form.casefold() for word in sentence]
