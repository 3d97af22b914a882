"""Finds the header of a lexicon's table, in English or Chinese, and reads the rows below it."""

import logging
import re
from dataclasses import dataclass
from typing import Any

from latticework.io.tables import MAX_TITLE, Row
from latticework.structures.lexicon.entries import MODES

logger = logging.getLogger(__name__)

# The first role that fits the end of a column's name is its role: "Entity Type" holds types, and 公司名称 words.
ROLES = {
    "aliases": r"alias(es)?|synonyms?|aka|abbreviation|short name|[别別][名称稱]|[简簡][称稱]|曾用名|同[义義][词詞]",
    "type": r"type|label|tag|category|[类類][型别別]|分[类類]|[标標][签籤]|[词詞]性",
    "id": r"id|code|[编編代][号號码碼]|[标標][识識]",
    "mode": r"mode|模式",
    "frequency": r"freq(uency)?|count|[词詞][频頻]",
    "word": r"words?|terms?|names?|entry|entity|text|company|"
    r"[词詞][语語条條]?|[名全][称稱]|[姓人地品司构構]名|名字|[实實][体體]",
}
ROLE_PATTERNS = {role: re.compile(rf"(.*[^a-z])?({names})") for role, names in ROLES.items()}
LONE_HEADER = re.compile(rf"(entity |company |公司|企业|实体|机构)?({ROLES['word']})")
ALIAS_SEPARATOR = re.compile(r"[;；|、，\n]|,(?! )")  # the comma of "Acme, Inc." is none


@dataclass(frozen=True)
class Header:
    roles: list[str | None]  # of each column

    def read(self, row: list[str]) -> dict[str, Any]:
        """Return a row as a record. Of several columns of names, the first has the word and the others aliases."""
        if len(row) > len(self.roles):
            raise ValueError(f"{len(row)} cells, but the header has {len(self.roles)}.")
        cells: dict[str | None, list[str]] = {role: [] for role in (*ROLES, None)}
        for role, cell in zip(self.roles, row, strict=False):
            if cell:
                cells[role].append(cell)
        word, *other_names = cells["word"] or [""]
        aliases = [alias.strip() for cell in cells["aliases"] for alias in ALIAS_SEPARATOR.split(cell)]
        record = {role: next(iter(cells[role]), None) for role in ("type", "id", "mode")}
        mode = record["mode"] and record["mode"].lower()
        if mode and mode not in MODES:
            raise ValueError(f"the mode must be one of {', '.join(MODES)}, not {record['mode']!r}.")
        return record | {"word": word, "aliases": [*other_names, *filter(None, aliases)], "mode": mode}


def find_columns(rows: list[Row], source: object) -> tuple[Header | None, list[Row]]:
    """Return the header, if one stands in the first rows, and the rows of entries."""
    for place, (_, names) in enumerate(rows[: MAX_TITLE + 1]):
        if is_header(names) or (place == 0 and any(LONE_HEADER.fullmatch(name.lower()) for name in names)):
            roles = _roles(names)
            if unread := [name for name, role in zip(names, roles, strict=True) if name and role is None]:
                logger.warning("%s: these columns are not read: %s.", source, ", ".join(unread))
            if place:
                logger.warning("%s: the %d lines above the header are taken for a title.", source, place)
            return Header(roles), rows[place + 1 :]
    return None, [row for row in rows if row[0]]  # a DataFrame's column names are no entry


def is_header(names: list[str]) -> bool:
    """Tell whether cells name a column of words and another of ours."""
    roles = set(_roles(names)) - {None}
    return "word" in roles and len(roles) > 1


def _roles(names: list[str]) -> list[str | None]:
    """Only names and aliases may have several columns: of two for the type or the id, the first counts."""
    roles: list[str | None] = []
    for name in names:
        role = next((role for role, pattern in ROLE_PATTERNS.items() if pattern.fullmatch(name.lower())), None)
        roles.append(None if role in roles and role not in ("word", "aliases") else role)
    return roles
