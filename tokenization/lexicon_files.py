"""Reads word lists: one entry a line, with a type or a frequency or both after the word."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from latticework.tokenization.files import StrPath, read_lines

WORD_HEADERS = {"word", "words", "term", "name", "entry", "entity", "text", "词", "词语", "词条", "名称"}
TYPE_HEADERS = {"type", "label", "tag", "category", "类型", "类别", "标签", "词性"}
JIEBA_NAMES = {"nr": "PER", "nrt": "PER", "nrfg": "PER", "ns": "LOC", "nt": "ORG"}
JIEBA_TAG = re.compile(r"[a-z]|[a-z]g|a[dn]|df|mq|n[rstz]|nrt|nrfg|r[rz]|u[djlvz]|v[dinq]|eng")


def read_lexicon(path: StrPath) -> Iterator[tuple[str, str | None]]:
    """Yield each word with its type. jieba's parts of speech become PER, LOC, ORG or no type."""
    rows = [(number, row) for number, row in _rows(path) if any(row)]
    for number, (word, *others) in _below_header(rows):
        types = [field for field in others if field and not field[0].isdigit()]
        if not word or len(types) > 1:
            raise ValueError(
                f"{path}, line {number}: expected a word, then at most a frequency and a type, not {[word, *others]}."
            )
        entity_type = types[0] if types else None
        yield word, JIEBA_NAMES.get(entity_type) if entity_type and JIEBA_TAG.fullmatch(entity_type) else entity_type


def _rows(path: StrPath) -> Iterator[tuple[int, list[str]]]:
    lines = read_lines(path)
    separator = _separator(lines, is_csv=".csv" in Path(path).name.lower())
    for number, line in enumerate(lines, start=1):
        if separator is None:
            fields = _split_at_spaces(line.strip())
        else:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        yield number, [field.strip() for field in fields]


def _separator(lines: list[str], is_csv: bool) -> str | None:
    if any("\t" in line.strip() for line in lines):
        return "\t"
    counts = {separator: sum(separator in line for line in lines) for separator in ",;|"}
    commonest = max(counts, key=counts.__getitem__)
    return commonest if is_csv or 2 * counts[commonest] > sum(map(bool, lines)) else None


def _split_at_spaces(line: str) -> list[str]:
    """Split `word [frequency] [type]`, where the word may hold spaces of its own."""
    word, *rest = line.split() or [""]
    if word.lower() in WORD_HEADERS and rest and rest[-1].lower() in TYPE_HEADERS:
        return [word, *rest]
    tail = []
    if rest and (re.fullmatch(r"[A-Z][A-Z._-]+", rest[-1]) or JIEBA_TAG.fullmatch(rest[-1])):
        tail.append(rest.pop())
    if rest and rest[-1].isdigit() and (not word.isascii() or (tail and tail[0].islower())):
        rest.pop()
    return [" ".join([word, *rest]), *tail]


def _below_header(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """If a header stands in the first rows, return the word and type columns below it; otherwise all rows."""
    for place, (_, row) in enumerate(rows[:5]):
        columns = [
            column for names in (WORD_HEADERS, TYPE_HEADERS) for column, name in enumerate(row) if name.lower() in names
        ]
        if any(name.lower() in WORD_HEADERS for name in row) and (len(columns) > 1 or place == 0):
            body = rows[place + 1 :]
            return [(number, [row[column] if column < len(row) else "" for column in columns]) for number, row in body]
    return rows
