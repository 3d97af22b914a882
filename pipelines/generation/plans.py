"""What a request fixes of the tree: a template, a given tree, or that of a sentence to rewrite."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from latticework.pipelines.checks import checked_texts
from latticework.structures.tree.parser import PARSER, load_parser, parse_text
from latticework.structures.tree.templates import Item, plan_template, split_template
from latticework.structures.tree.treebank import looks_like_conllu, parse_conllu, to_text
from latticework.structures.tree.trees import MAX_WORDS, ROOT, Label, Node, Sentence, covers, lift, to_plan
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer

NUMBERED = re.compile(r"^\d+\t", re.MULTILINE)  # such text is CoNLL-U, even if it is faulty


class Outline(NamedTuple):
    plans: list[Node]  # several, if a template leaves its tree open
    heads: list[int] | None = None  # of a given tree, whose plan has its crossing arcs lifted
    original: Sentence | None = None  # the sentence to rewrite


def read_outline(
    request: Mapping[str, Any], tokenizer: IterativeExpansionTokenizer, allowed: Collection[str], num_trees: int
) -> Outline:
    template, tree, rewrite = request.get("template", ""), request.get("tree"), request.get("rewrite")
    if not isinstance(template, str) or not isinstance(tree, str | None) or not isinstance(rewrite, str | None):
        raise TypeError("A template and a sentence to rewrite must be strings, and a tree a string of CoNLL-U.")
    if bool(template.strip()) + (tree is not None) + (rewrite is not None) > 1:
        raise ValueError("Give either a template, a tree or a sentence to rewrite.")
    keep = checked_texts("keep", request.get("keep", ()), MAX_WORDS)
    if tree is None and rewrite is None:
        if keep:
            raise ValueError("keep names words of a sentence to rewrite, or of a tree. Else give them as keywords.")
        return Outline(_template_plans(template, tokenizer, allowed, num_trees))

    if tree is not None:
        name, sentences = "tree", list(parse_conllu(tree.split("\n")))
    else:
        name, sentences = "rewrite", read_sentences(rewrite or "", request.get("parser", PARSER), tokenizer.labels)
    if len(sentences) != 1:
        raise ValueError(f"{name} must hold one sentence, not {len(sentences)}.")
    [sentence] = sentences
    check_labels([word.deprel for word in sentence if word.head], tokenizer.labels, exactly=True)
    kept = _places_of(keep, sentence)
    if rewrite is not None:  # so a question stays a question
        kept |= {index for index, word in enumerate(sentence) if word.deprel == "punct"}
    free = [index for index in range(len(sentence)) if index not in kept]
    if rewrite is not None and not free:
        raise ValueError("Every word is kept, so there is nothing to rewrite.")
    plan = to_plan(lift(sentence), tokenizer.binary, free)
    return Outline([plan], [word.head for word in sentence], None if rewrite is None else sentence)


def read_sentences(text: str, parser: str, labels: Collection[str]) -> list[Sentence]:
    """Read CoNLL-U, or parse a sentence a line for a model with these labels."""
    lines = text.split("\n")
    if not text.strip() or looks_like_conllu(lines) or NUMBERED.search(text):
        return list(parse_conllu(lines))
    if foreign := set(labels) - set(load_parser(parser).pipe_labels.get("parser", labels)):
        raise ValueError(
            f"The parser {parser} lacks labels that this model has, such as {min(foreign)}. "
            "Name the spaCy model that parsed its training text as parser=, or give CoNLL-U."
        )
    return list(parse_text(enumerate(lines, start=1), "The text", parser))


def check_labels(names: Iterable[str], labels: list[str], exactly: bool = False) -> None:
    for name in names:
        if not any(name == label if exactly else covers(name, label) for label in labels):
            raise ValueError(f"There is no label {name!r}. This model has: {', '.join(labels)}.")


def phrases_of(sentence: Sentence, most_letters: int) -> Iterator[tuple[str, range]]:
    """Yield each short run of words in lower case, with its places: "don't" is two words, and so is "New York"."""
    for start, word in enumerate(sentence):
        yield word.form.casefold(), range(start, start + 1)
        apart = [part._replace(token=None) for part in sentence[start:]]
        for size in range(2, len(apart) + 1):
            if len(phrase := to_text(apart[:size])) > most_letters:
                break
            yield phrase.casefold(), range(start, start + size)


def _places_of(wanted: Sequence[str], sentence: Sentence) -> set[int]:
    phrases, places = list(phrases_of(sentence, max(map(len, wanted), default=0))), set()
    for text in wanted:
        if not (found := {index for phrase, run in phrases if phrase == text.casefold() for index in run}):
            raise ValueError(f"{text!r} is to be kept, but the sentence does not have it.")
        places |= found
    return places


def _template_plans(
    template: str, tokenizer: IterativeExpansionTokenizer, allowed: Collection[str], num_trees: int
) -> list[Node]:
    items = split_template(template, tokenizer.usage)
    if not items:
        return [Node(Label(ROOT), grows=True)]
    items = [Item(ROOT, is_label=True) if item == ("ROOT", True) else item for item in items]
    labels = [item.text for item in items if item.is_label and item.text != ROOT]
    check_labels(labels, tokenizer.labels, exactly=True)
    if clash := [label for label in labels if label not in allowed]:
        raise ValueError(f"{clash[0]} is banned, but the template has it.")
    return plan_template(items, tokenizer.usage, allowed, tokenizer.binary, num_trees)
