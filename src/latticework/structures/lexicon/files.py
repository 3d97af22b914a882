"""Reads word lists: one entry a line, with a type or a frequency or both after the word."""

import json
import re
from collections.abc import Iterable

from latticework.io.faults import reject
from latticework.io.files import suffix_of
from latticework.io.sheets import TableSource, read_content, separator_of
from latticework.io.tables import MAX_TITLE, Row, read_rows

WORD_HEADERS = {"word", "words", "term", "name", "entry", "entity", "text", "词", "词语", "词条", "名称"}
TYPE_HEADERS = {"type", "label", "tag", "category", "类型", "类别", "标签", "词性"}
JIEBA_NAMES = {"nr": "PER", "nrt": "PER", "nrfg": "PER", "ns": "LOC", "nt": "ORG"}
JIEBA_TAG = re.compile(r"[a-z]|[a-z]g|a[dn]|df|mq|n[rstz]|nrt|nrfg|r[rz]|u[djlvz]|v[dinq]|eng")
CAPITALS = re.compile(r"[A-Z][A-Z._-]+")
FREQUENCY = re.compile(r"\d[^A-Za-z]*|\d{3}.*")  # also a mistyped one, such as 125472s; but 3C is a type
CHINESE = re.compile("[\u4e00-\u9fff]")
TYPED_BY_HAND = re.compile(rf"(.*{CHINESE.pattern})[\s,;:，；：]+({CAPITALS.pattern})")  # with any sign between
COMMENT = re.compile("^# .*", re.MULTILINE)


def read_lexicon(path: TableSource, encoding: str | None = None) -> Iterable[object]:
    """Return the entries of a list in columns or, if the name ends in .json, of a JSON object or array."""
    content = read_content(path, encoding)
    if not isinstance(content, str):
        rows = read_rows(content, path)
    elif suffix_of(path) in (".json", ".jsonl"):
        return _read_json(content, path)
    else:
        rows = _split(COMMENT.sub("", content), path)
    entries = []
    for number, row in _below_header(rows):
        try:
            entries.append(_entry(row))
        except ValueError as error:
            reject(path, number, error)
    return entries


def _read_json(text: str, path: object) -> Iterable[object]:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if suffix_of(path) == ".jsonl" or not isinstance(entries, dict | list):
        raise ValueError(f"{path}: expected columns, or a .json file with an object of words and types or an array.")
    return entries.items() if isinstance(entries, dict) else entries


def _entry(row: list[str]) -> tuple[str, str | None]:
    """Pick word and type from a row. jieba's parts of speech become PER, LOC, ORG or no type."""
    typed = TYPED_BY_HAND.fullmatch(row[0]) if len(row) == 1 else None
    word, *others = typed.groups() if typed else row
    types = [field for field in others if field and not FREQUENCY.fullmatch(field)]
    if "\n" in word or (word.startswith('"') and word.count('"') == 1):
        raise ValueError("a quotation mark opens here and does not close.")
    if not word or len(types) > 1:
        raise ValueError(
            f"expected a word, then at most a frequency and a type, not {row}. "
            "A header with the columns 'word' and 'type' allows any layout."
        )
    if not types:
        return word, None
    return word, JIEBA_NAMES.get(types[0]) if JIEBA_TAG.fullmatch(types[0]) else types[0]


def _split(text: str, path: object) -> list[Row]:
    """Any tab marks columns. Other signs also occur inside names, so they must be on most lines."""
    if suffix_of(path) != ".csv" and re.search(r"\S *\t", text):
        return read_rows(text, path, "\t")
    lines = list(filter(str.strip, text.split("\n")))
    for table in (text, text.replace("，", ",")):
        sign = separator_of(table)
        if sign and 2 * sum(sign in line for line in table.split("\n")) > len(lines):
            return read_rows(table, path, sign)
    return read_rows(text, path) if suffix_of(path) == ".csv" else _split_at_spaces(text.split("\n"))


def _split_at_spaces(lines: list[str]) -> list[Row]:
    """Split `word [frequency] [type]`, where a word such as Tim Cook may hold spaces of its own."""
    rows = [(number, line.split()) for number, line in enumerate(lines, start=1) if line.strip()]
    all_typed = all(len(row) > 1 and CHINESE.search("".join(row)) for _, row in rows)  # Chinese has no use for spaces
    return [(number, _join_word(row, all_typed)) for number, row in rows]


def _join_word(fields: list[str], typed: bool) -> list[str]:
    word, *rest = fields
    if word.lower() in WORD_HEADERS and rest and rest[-1].lower() in TYPE_HEADERS:
        return [word, rest[-1]]
    types = [rest.pop()] if rest and (typed or CAPITALS.fullmatch(rest[-1]) or JIEBA_TAG.fullmatch(rest[-1])) else []
    if rest and rest[-1].isdigit() and (not word.isascii() or (types and types[0].islower())):
        rest.pop()  # a frequency; but the 15 of iPhone 15 is none
    return [" ".join([word, *rest]), *types]


def _below_header(rows: list[Row]) -> list[Row]:
    """If a header stands in the first rows, return the word and type columns below it; otherwise all rows."""
    for place, (_, row) in enumerate(rows[: MAX_TITLE + 1]):
        columns = [
            column for names in (WORD_HEADERS, TYPE_HEADERS) for column, name in enumerate(row) if name.lower() in names
        ]
        if any(name.lower() in WORD_HEADERS for name in row) and (len(columns) > 1 or place == 0):
            body = rows[place + 1 :]
            return [(number, [row[column] if column < len(row) else "" for column in columns]) for number, row in body]
    return [row for row in rows if row[0]]  # a DataFrame's column names are no entry
