"""A request's controls, checked against each other before anything is generated."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticework.pipelines.checks import checked_number
from latticework.structures.tree.levels import Constraint, Slot
from latticework.structures.tree.templates import plan_template, split_template
from latticework.structures.tree.treebank import parse_conllu
from latticework.structures.tree.trees import MAX_WORDS, ROOT, Label, Node, covers, lift, to_plan
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer

DEFAULT_MAX_WORDS = 60
MAX_LETTERS = 60
MAX_KEYWORDS = 32


@dataclass
class Controls:
    plan: Node
    heads: list[int] | None  # of a given tree, whose plan has its crossing arcs lifted
    keywords: list[str]
    constraints: list[Constraint]
    min_words: int
    max_words: int
    is_sized: bool  # whether the request bounds the length
    temperature: float
    top_p: float
    num_redraws: int
    side_bias: list[NDArray[np.float64]]  # the log of each left and right side's boost; minus infinity if it is banned

    def root(self) -> Slot:
        return Slot(self.plan, constraints=list(self.constraints))


def read_controls(request: Mapping[str, Any], tokenizer: IterativeExpansionTokenizer) -> Controls:
    """`request` has no `None` values, and has a `temperature`, a `top_p` and `num_redraws`."""
    labels, boost = tokenizer.labels, request.get("boost", {})
    if not isinstance(boost, Mapping):
        raise TypeError(f"boost must be a dict of labels and factors, not {type(boost).__name__}.")
    required, banned = (_texts(request.get(name, ()), name) for name in ("require", "ban"))
    _check_labels([*required, *banned, *boost], labels)
    allowed = [label for label in labels if not any(covers(name, label) for name in banned)]
    plan, heads = _plan(request, tokenizer, allowed)
    planned = [node.label.name for node in plan.nodes()[1:]]
    if clash := [name for name in planned if any(covers(ban, name) for ban in banned)]:
        raise ValueError(f"{clash[0]} is banned, but the template or tree has it.")
    if clash := [name for name in required if not any(covers(name, label) for label in allowed)]:
        raise ValueError(f"{clash[0]} is both required and banned.")

    keywords, forms = _texts(request.get("keywords", ()), "keywords"), {node.form for node in plan.nodes()}
    if long := [form for form in (*keywords, *forms) if form and len(form) > MAX_LETTERS]:
        raise ValueError(f"A word may have {MAX_LETTERS} characters, but one has {len(long[0])}.")
    constraints = [Constraint(keyword) for keyword in keywords if keyword not in forms]
    constraints += [
        Constraint(name, True)
        for name in required
        if not any(covers(name, other) for other in [*planned, *set(required) - {name}])
    ]
    least = Slot(plan, constraints=constraints).cost
    if least > plan.size and not (plan.growing and allowed):
        raise ValueError("There is no room for all keywords and required labels: the sentence cannot grow.")
    most = MAX_WORDS if plan.growing and allowed else plan.size
    min_words = request.get("min_words", 1)
    max_words = request.get("max_words", min(max(DEFAULT_MAX_WORDS, 2 * int(least), 2 * min_words), MAX_WORDS))
    if max(least, min_words) > min(most, max_words):
        raise ValueError(
            f"{min_words} to {max_words} words were asked for, but this request allows {least:.0f} to {most}."
        )

    factors = {name: checked_number(f"boost of {name}", factor, 1e-30, 1e30) for name, factor in boost.items()}
    bias = {label: sum(math.log(f) for name, f in factors.items() if covers(name, label)) for label in labels}
    bias |= dict.fromkeys(set(labels) - set(allowed), -math.inf)
    sides = [np.array([-math.inf, *[0.0] * len(known)]) for known in tokenizer.sides]
    for biases, known in zip(sides, tokenizer.sides, strict=True) if any(bias.values()) else ():
        biases[1:] = [sum(bias.get(name, 0.0) for name in {label.name for label in side}) for side in known]
    is_sized = "min_words" in request or "max_words" in request
    sampling = request["temperature"], request["top_p"], request["num_redraws"]
    return Controls(plan, heads, keywords, constraints, min_words, max_words, is_sized, *sampling, sides)


def _plan(
    request: Mapping[str, Any], tokenizer: IterativeExpansionTokenizer, allowed: list[str]
) -> tuple[Node, list[int] | None]:
    template, tree = request.get("template", ""), request.get("tree")
    if not isinstance(template, str) or not isinstance(tree, str | None):
        raise TypeError("A template must be a string, and a tree a string of CoNLL-U.")
    if tree is not None:
        if template.strip():
            raise ValueError("Give either a template or a tree.")
        sentences = list(parse_conllu(tree.split("\n")))
        if len(sentences) != 1:
            raise ValueError(f"tree must hold one sentence, not {len(sentences)}.")
        _check_labels([word.deprel for word in sentences[0] if word.head], tokenizer.labels, exactly=True)
        return to_plan(lift(sentences[0]), tokenizer.binary, free=range(len(sentences[0]))), [
            word.head for word in sentences[0]
        ]
    items = [
        item._replace(text=ROOT) if item == ("ROOT", True) else item
        for item in split_template(template, tokenizer.usage)
    ]
    _check_labels([item.text for item in items if item.is_label and item.text != ROOT], tokenizer.labels, exactly=True)
    if clash := [item.text for item in items if item.is_label and item.text not in (ROOT, *allowed)]:
        raise ValueError(f"{clash[0]} is banned, but the template has it.")
    if not items:
        return Node(Label(ROOT), grows=True), None
    return plan_template(items, tokenizer.usage, allowed, tokenizer.binary), None


def _check_labels(names: Iterable[str], labels: list[str], exactly: bool = False) -> None:
    for name in names:
        if not any(name == label if exactly else covers(name, label) for label in labels):
            raise ValueError(f"There is no label {name!r}. This model has: {', '.join(labels)}.")


def _texts(given: object, keyword: str) -> list[str]:
    texts = [given] if isinstance(given, str) else list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{keyword} must be a list of strings.")
    distinct = list(dict.fromkeys(" ".join(str(text).split()) for text in texts))
    if "" in distinct or len(distinct) > MAX_KEYWORDS:
        raise ValueError(f"{keyword} may have up to {MAX_KEYWORDS} entries, and none may be blank.")
    return distinct
