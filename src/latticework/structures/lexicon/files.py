"""Reads word lists: one entry a line, with a type or a frequency or both after the word."""

import json
import re
from collections.abc import Iterable
from typing import Any

from latticework.io.faults import reject
from latticework.io.files import suffix_of
from latticework.io.sheets import TableSource, read_content, separator_of
from latticework.io.tables import Row, read_rows
from latticework.structures.lexicon.columns import Header, find_columns, is_header

JIEBA_NAMES = {"nr": "PER", "ns": "LOC", "nt": "ORG", "nw": "WORK"}  # by a tag's first letters; HanLP's are alike
JIEBA_TAG = re.compile(
    r"[a-z]|[a-z]g|a[dn]|df|mq|n[rstzw]|nr[tfj12]|nrfg|nsf|nt[cohsu]|ntc[bfh]|r[rz]|u[djlvz]|v[dinq]|eng"
)
CAPITALS = re.compile(r"[A-Z][A-Z._-]+")
FREQUENCY = re.compile(r"\d[^A-Za-z]*|\d{3}.*")  # also a mistyped one, such as 125472s; but 3C is a type
CHINESE = re.compile("[\u4e00-\u9fff]")
TYPED_BY_HAND = re.compile(rf"(.*{CHINESE.pattern})[\s,;:，；：]+({CAPITALS.pattern})")  # with any sign between
SLASHED = re.compile(rf"(.*{CHINESE.pattern}.*|.+(?=/(?:PER|LOC|ORG)$))/([A-Z]{{3,}}|n[rstzw]?)")  # as in LAC's lists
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
    header, body = find_columns(rows, path)
    entries: list[object] = []
    for number, row in body:
        try:
            entries.append(_entry(row) if header is None else _record(row, header))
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
    """Pick word and type from a row that has no header."""
    typed = (TYPED_BY_HAND.fullmatch(row[0]) or SLASHED.fullmatch(row[0])) if len(row) == 1 else None
    word, *others = typed.groups() if typed else row
    types = [field for field in others if field and not FREQUENCY.fullmatch(field)]
    if len(types) > 1:
        raise ValueError(
            f"expected a word, then at most a frequency and a type, not {row}. "
            "A header with the columns 'word' and 'type' allows any layout."
        )
    return _checked_word(word), _entity_type(types[0]) if types else None


def _record(row: list[str], header: Header) -> dict[str, Any]:
    record = header.read(row)
    return record | {"word": _checked_word(record["word"]), "type": _entity_type(record["type"] or "")}


def _checked_word(word: str) -> str:
    if not word:
        raise ValueError("the word is missing.")
    if "\n" in word or (word.startswith('"') and word.count('"') == 1):
        raise ValueError("a quotation mark opens here and does not close.")
    return word


def _entity_type(tag: str) -> str | None:
    """jieba's parts of speech become labels, or no type."""
    return JIEBA_NAMES.get(tag[:2]) if JIEBA_TAG.fullmatch(tag) else tag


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
    if is_header(fields):
        return fields
    word, *rest = fields
    types = []
    while len(rest) > 1 and rest[-1].isdigit() and _is_tag(rest[-2], word):  # HanLP's pairs of tag and frequency
        types, rest = [rest[-2]], rest[:-2]
    if types:
        return [" ".join([word, *rest]), *types]

    if rest and (typed or CAPITALS.fullmatch(rest[-1]) or JIEBA_TAG.fullmatch(rest[-1])):
        types = [rest.pop()]
    is_chinese = not "".join([word, *rest]).isascii()
    has_jieba_tag = bool(types) and types[0].islower()
    if rest and rest[-1].isdigit() and (is_chinese or has_jieba_tag):
        rest.pop()  # a frequency; but the 15 of iPhone 15 is none
    return [" ".join([word, *rest]), *types]


def _is_tag(field: str, word: str) -> bool:
    return bool(JIEBA_TAG.fullmatch(field) or (field in JIEBA_NAMES.values() and not word.isascii()))
