"""Reads a knowledge graph's file: a table, typed lines, JSON, or ConceptNet's assertions."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

from latticework.io.faults import checking, reject
from latticework.io.files import CHUNK, existing_file, stream_lines, suffix_of
from latticework.io.sheets import TableSource, read_content, separator_of
from latticework.io.tables import TOP, Row, find_header, read_rows, unguarded
from latticework.structures.graph.entities import alias_end
from latticework.structures.graph.glossary import NAMING, Columns, Triple, is_description, pair_triples
from latticework.text.words import split_name

logger = logging.getLogger(__name__)

ASSERTION = "/a/["
JSON_START = re.compile(r"""\s*[\[{][ \t]*(?:["\[\]{}\n]|$)""")
COMMENT = re.compile("^# [^\t\n]*$", re.MULTILINE)
RULE = re.compile("[-:=| ]*-[-:=| ]*")  # under a header, as in Markdown
TYPED = re.compile(r"\s*(?:[-*•] +)?\**(?P<term>[^,;|\t\"]+?)\**(?: *[=：→] *|:\** +| +[-–—] +)(?P<meaning>\S.*)")
RELATION = re.compile(
    r"\w+_\w+|[A-Za-z][a-z]+[A-Z]\w*|[a-z]+(?<!s)s|(?:is|has) .*|.* (?:of|by|to|for|in|as|with|from|on|at)"
)
TERM_HEADERS = ("term", "acronym", "abbreviation")
HOW_TO_NAME = "Give it a header that names term, expansion and definition, or head, relation and tail."


def read_graph(path: TableSource, encoding: str | None = None) -> Iterator[Any]:
    is_large = isinstance(path, str | PathLike) and existing_file(path).stat().st_size > CHUNK
    if is_large and suffix_of(path) != ".xlsx" and next(stream_lines(str(path), encoding)).startswith(ASSERTION):
        return _read_assertions(stream_lines(str(path), encoding), path)  # ConceptNet is too large to be read whole
    content = read_content(path, encoding)
    if not isinstance(content, str):
        return _read_table(read_rows(content, "The DataFrame" if hasattr(path, "columns") else path), path, True)
    if JSON_START.match(content):
        return _read_json(content, path)
    if content.lstrip().startswith(ASSERTION):
        return _read_assertions(content.split("\n"), path)
    text = COMMENT.sub("", content)
    if _is_typed(text):
        return _read_typed(text, path)
    return _read_table(read_rows(text, path), path, may_mix=separator_of(text) == "\t")


def _read_table(rows: list[Row], path: object, may_mix: bool) -> Iterator[Triple]:
    start = find_header(rows)
    source = "The DataFrame" if hasattr(path, "columns") else path
    columns = _named_columns(rows[start][1], source) if rows else None
    body = rows[start + 1 :] if columns else [row for row in rows if row[0]]  # line 0 names a DataFrame's columns
    columns = columns and _with_expansion(columns, rows[start][1], [cells for _, cells in body[:TOP]], source)
    columns = columns or _unnamed_columns([cells for _, cells in body[:TOP]], source)
    if columns is None:
        yield from _read_facts(body, path, may_mix)
        return
    unexplained = []
    for number, cells in body:
        if RULE.fullmatch("".join(cells)):
            continue
        with checking(path, number):
            if len(cells) > len(columns.roles) and not may_mix:
                raise ValueError(f"{len(cells)} cells, but the table has {len(columns.roles)}. Is a quote missing?")
            triples = columns.triples(list(map(unguarded, cells)))
            unexplained += [] if triples else [number]
            yield from triples
    if unexplained:
        logger.warning("%s: terms without a meaning: %d, first in line %d.", source, len(unexplained), unexplained[0])


def _named_columns(header: list[str], source: object) -> Columns | None:
    """Return what a header's columns hold, or `None` if the row is no header. A lone unknown column is guessed."""
    columns = Columns.named(header)
    if columns.are_enough:
        return columns
    has_term = any(name.lower() in TERM_HEADERS for name in header)
    if not has_term and "definition" not in columns.roles:
        return None
    unknown = [column for column, name in enumerate(header) if name and columns.roles[column] is None]
    missing = "meaning" if set(columns.roles) & set(NAMING) else "term"
    if len(unknown) != 1:
        raise ValueError(f"{source}: which of the columns {', '.join(header)} holds the {missing}? {HOW_TO_NAME}")
    logger.warning("%s: the column %s is taken for the %s.", source, header[unknown[0]], missing)
    return Columns(tuple(missing if column in unknown else role for column, role in enumerate(columns.roles)))


def _with_expansion(columns: Columns, header: list[str], rows: list[list[str]], source: object) -> Columns:
    """Under a header that we do not know, a column shows by its initials that it spells the terms out."""
    naming = [column for column, role in enumerate(columns.roles) if role in NAMING]
    if len(naming) != 1 or columns.roles[naming[0]] == "expansion" or "relation" in columns.roles:
        return columns
    for column in (column for column, role in enumerate(columns.roles) if role is None):
        pairs = [(cells[naming[0]], cells[column]) for cells in rows if len(cells) > max(column, naming[0])]
        filled = [(term, cell) for term, cell in pairs if cell]
        if 2 * sum(_abbreviates(term, cell) and not is_description(cell) for term, cell in filled) > len(filled):
            logger.warning("%s: the column %s is taken for the expansion.", source, header[column])
            return Columns((*columns.roles[:column], "expansion", *columns.roles[column + 1 :]))
    return columns


def _unnamed_columns(rows: list[list[str]], source: object) -> Columns | None:
    """Without a header, three columns are triples unless they look like a glossary's."""
    wide = [cells for cells in rows if len(cells) > 2]
    middles = [cells[1] for cells in wide if cells[1]]
    if 2 * len(wide) <= len(rows) or 2 * sum(map(_is_relation, middles)) > len(wide):
        return None
    is_defined = 2 * sum(is_description(cells[2]) for cells in wide) > len(wide)
    is_spelt_out = 2 * sum(_abbreviates(*cells[:2]) for cells in wide) > len(wide)
    are_distinct = len(set(middles)) == len(middles)
    if is_spelt_out or (is_defined and are_distinct):
        roles = ["term", "expansion", *["definition"] * is_defined]
        logger.warning("%s has no header. Its first columns are taken for %s.", source, ", ".join(roles))
        return Columns((*roles, *[None] * (max(map(len, wide)) - len(roles))))
    if are_distinct:
        logger.warning("%s has no header. Its columns are taken for head, relation, tail.", source)
    return None


def _read_facts(rows: list[Row], path: object, may_mix: bool) -> Iterator[Triple]:
    """Pairs and triples may mix only where a cell cannot have been split by mistake."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) == 2 or not _is_relation("".join(cells[1:2])))
    usual = max(widths, key=lambda width: (widths[width], -width), default=3)
    has_pairs = 2 * widths[2] >= len(rows)
    for number, cells in rows:
        cells = list(map(unguarded, cells))
        is_triple = len(cells) == 3 and (may_mix or usual == 3 or _is_relation(cells[1]))
        if len(cells) not in (2, 3) or not all(cells):
            reject(path, number, f"expected a term and its meaning, or a triple. Is this a table? {HOW_TO_NAME}")
        elif is_triple:
            yield cells[0], cells[1], cells[2]
        elif len(cells) == 2 and (may_mix or has_pairs):
            yield from pair_triples(*cells)
        else:
            reject(path, number, f"{len(cells)} cells among rows of {5 - len(cells)}. Is a quote missing?")


def _is_typed(text: str) -> bool:
    """Tell lines such as `PO = purchase order` from a table, in which a name may have a colon or a dash."""
    lines = [line for line in text.split("\n", TOP)[:TOP] if line.strip()]
    typed = sum(bool(TYPED.fullmatch(line)) for line in lines)
    separator = separator_of(text)
    if separator is None:
        return typed > 0
    has_bare_lines = any(separator not in line and TYPED.fullmatch(line) for line in lines[1:])
    are_all_typed = typed == len(lines) and (typed > 1 or " = " in text)
    return separator != "\t" and (are_all_typed or has_bare_lines)


def _read_typed(text: str, path: object) -> Iterator[Triple]:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    for number, line in lines:
        cells = [cell.strip() for cell in re.split("[,\t]", line)]
        if typed := TYPED.fullmatch(line):
            yield from pair_triples(typed["term"].strip(), typed["meaning"])
        elif len(cells) == 3 and all(cells) and _is_relation(cells[1]):
            yield cells[0], cells[1], cells[2]
        elif len(cells) == 2 and all(cells):
            yield from pair_triples(*cells)
        elif len(cells) == 1 and number == lines[0][0]:
            logger.warning("%s, line %d: taken for a title, and left out.", path, number)
        elif not RULE.fullmatch(line):
            reject(path, number, "expected `term = meaning`, or a triple with commas.")


def _is_relation(cell: str) -> bool:
    return bool(cell) and (alias_end(cell) is not None or bool(RELATION.fullmatch(cell)))


def _abbreviates(short: str, long: str) -> bool:
    initials = iter(word[0] for word in split_name(long or " "))
    letters = [letter for letter in short.lower() if letter.isalpha()]
    return len(letters) > 1 and all(letter in initials for letter in letters)


def _read_json(text: str, path: object) -> Iterator[Any]:
    """One value, or one on each line."""
    is_lines = suffix_of(str(path)) in (".jsonl", ".ndjson")
    try:
        content = [json.loads(line) for line in text.split("\n") if line.strip()] if is_lines else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    return iter(content.items() if isinstance(content, dict) else content)


def _read_assertions(lines: Iterable[str], path: object) -> Iterator[Triple]:
    """Keep the edges between two English concepts."""
    for number, line in enumerate(lines, start=1):
        cells = line.split("\t")
        if len(cells) < 4 and line.strip():
            reject(path, number, "an assertion has a URI, a relation, a start and an end.")
        if len(cells) >= 4 and cells[2].startswith("/c/en/") and cells[3].startswith("/c/en/"):
            head, tail = (cell.split("/")[3].replace("_", " ") for cell in cells[2:4])
            yield head, cells[1].removeprefix("/r/"), tail
