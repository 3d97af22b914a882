"""Reads and writes CoNLL-U. A checkpoint's own code needs this, and so cannot rely on the conllu package."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from latticework.io.faults import reject
from latticework.structures.tree.trees import Sentence, TreeWord, check_tree

NO_SPACE = "SpaceAfter=No"
FIRST_WORD = re.compile(r"1(?:-\d+)?(?:(?:\t[^\t]*){5}|(?: +\S+){5} +(?:\d+|_)(?: +\S+){3}$)")


class FaultyLineError(ValueError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")
        self.number, self.cause = number, cause


def looks_like_conllu(lines: Iterable[str]) -> bool:
    return bool(FIRST_WORD.match(next((line for line in lines if line.strip() and line[0] != "#"), "")))


def parse_conllu(lines: Iterable[str], path: object = None) -> Iterator[Sentence]:
    """Yield each sentence's basic tree. Empty nodes belong to the enhanced graph, and are no words of it.

    If the lines are from a file, a faulty sentence is a bad record of that `path`.
    """
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate(chain(lines, [""]), start=1):
        if line.strip() and not line.startswith("#"):
            rows.append((number, [cell.strip(" \r\n") for cell in line.split("\t")] if "\t" in line else line.split()))
        elif rows and not line.strip():
            try:
                yield _sentence(rows)
            except FaultyLineError as error:
                if path is None:
                    raise
                reject(path, error.number, error.cause)
            rows = []


def to_conllu(sentence: Sentence) -> str:
    lines, last = [f"# text = {to_text(sentence)}"], 0
    for number, word in enumerate(sentence, start=1):
        if word.token:
            last = number + word.token[1] - 1
            lines.append("\t".join([f"{number}-{last}", word.token[0], *"_" * 7, _misc(sentence[last - 1])]))
        cells = [number, word.form, "_", word.upos, "_", "_", word.head, word.deprel, "_"]
        lines.append("\t".join([*map(str, cells), "_" if number <= last else _misc(word)]))
    return "\n".join(lines) + "\n\n"


def to_text(sentence: Sentence) -> str:
    parts, index = [], 0
    while index < len(sentence):
        form, size = sentence[index].token or (sentence[index].form, 1)
        index += size
        parts.append(form + " " * (sentence[index - 1].space_after and index < len(sentence)))
    return "".join(parts)


def _misc(word: TreeWord) -> str:
    return "_" if word.space_after else NO_SPACE


def _sentence(rows: list[tuple[int, list[str]]]) -> Sentence:
    words: Sentence = []
    token, last, token_space = None, 0, True
    for number, cells in rows:
        if len(cells) < 10 or any(cells[10:]):
            raise FaultyLineError(number, f"CoNLL-U has ten columns, but this line has {len(cells)}.")
        index, form, _, upos, _, _, head, deprel, _, misc = cells[:10]
        first, dash, end = index.partition("-")
        space_after = NO_SPACE not in misc.split("|")
        if "." in index:
            continue
        if first != str(len(words) + 1) or not (
            end.isdecimal() and int(end) > int(first) if dash else head.isdecimal()
        ):
            raise FaultyLineError(number, f"expected word {len(words) + 1}, with a number as its head.")
        if not form:
            raise FaultyLineError(number, "the word has no form.")
        if dash:
            token, last, token_space = (form, int(end) - len(words)), int(end), space_after
        else:
            is_inside = int(index) <= last
            words.append(
                TreeWord(
                    form,
                    upos,
                    int(head),
                    deprel,
                    token_space and int(index) == last if is_inside else space_after,
                    token,
                )
            )
            token = None
    try:
        check_tree([word.head for word in words])
        if last > len(words):
            raise ValueError("a multiword token runs past its end")
    except ValueError as error:
        raise FaultyLineError(rows[0][0], f"this sentence is faulty: {error}.") from error
    return words
