"""A glossary's rows as triples: a term is a synonym of its expansion, and the later of the two has the definition."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from latticework.structures.graph.entities import terms_of
from latticework.text.words import split_name

Triple = tuple[str, str, str]

SYNONYM, DEFINITION = "synonym_of", "defined_as"
ROLES = {
    "head": "head|subject|source|from",
    "relation": "relation(ship)?|predicate|rel|关系",
    "tail": "tail|object|target|to",
    "alias": "acronym|initialism|abbreviation|abbr(ev)?|short( form| name)?|code( ?name)?|alias(es)?|synonym|aka"
    "|also known as|缩写|缩略语|简称|别名|同义词",
    "term": "term( name)?|word|phrase|concept|entry|jargon|术语|词条|词语",
    "expansion": "name|expansion|expanded( form)?|spel(led|t) out|in full|(full|long)( name| form| term| text)?"
    "|stands? for|全称|名称",
    "meaning": "meaning|mean|含义|意思",
    "definition": "definition|description|explanation|gloss|定义|解释|释义|说明|描述",
}
NAMING = ("alias", "term", "expansion")  # of a row's names, the last is what the others stand for
DEFINES = re.compile(r"(?:is )?(?:defined|described) as|(?:has )?(?:definition|description)")
LIST_SEPARATOR = re.compile("[;；\n]")
PLACEHOLDER = re.compile(r"[-–—?]+|n/a|none|tbd", re.IGNORECASE)
OTHER_TERMS = {"related", "parent", "child", "broader", "narrower", "associated", "opposite"}  # in a header
LONGEST_NAME = 8  # words, unless they have capitals


class Sense(NamedTuple):
    """One meaning of a term, with the triples that say so. It has expansions, a definition, or both."""

    term: str
    expansions: tuple[str, ...]
    definition: str
    triples: tuple[Triple, ...]


@dataclass(frozen=True)
class Columns:
    """What each column of a table holds, or each field of a record."""

    roles: tuple[str | None, ...]

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        roles = list(map(role_of, names))
        if "relation" not in roles and {"head", "tail"} <= set(roles):  # in a glossary, a type is no relation
            roles = ["relation" if name.lower() == "type" else role for name, role in zip(names, roles, strict=True)]
        return cls(tuple(roles))

    @property
    def are_enough(self) -> bool:
        """Whether there is a column of names, and another to explain them."""
        return len(self._ends()) > 1 and self.roles[self._ends()[0]] in ("head", *NAMING)

    def triples(self, row: Sequence[str]) -> list[Triple]:
        """A row of a glossary that has only its term gives none."""
        cells = [*row, *[""] * len(self.roles)]
        ends = self._ends()
        if "relation" in self.roles:
            triple = cells[ends[0]], cells[self.roles.index("relation")], cells[ends[1]]
            if not all(triple):
                raise ValueError("expected a head, a relation and a tail.")
            return [triple]
        cells = _without_placeholders(cells, keep=ends[0] if sum(role in NAMING for role in self.roles) < 2 else None)
        if not any(cells[column] for column in ends if self.roles[column] in ("head", *NAMING)):
            raise ValueError("the row has no term.")
        has_expansions = sum(self.roles[column] != "definition" for column in ends) > 1
        names: list[str] = []
        definitions = []
        for column in filter(cells.__getitem__, ends):
            role, cell = self.roles[column], cells[column]
            is_text = role not in ("head", *NAMING) and (len(names) > 1 or is_description(cell))
            if is_text or (role == "definition" and has_expansions):
                definitions.append(cell)
            else:
                names.append(cell)
        return list(entry_triples(names, definitions))

    def _ends(self) -> list[int]:
        """Return the columns that count, from the shortest name to the longest text."""
        is_graph = {"head", "tail"} <= set(self.roles) and sum(map(bool, self.roles)) <= 3
        is_glossary = sum(role in (*NAMING, "meaning", "definition") for role in self.roles) > 1
        order = [*NAMING, "meaning", "definition"]
        if is_graph or not is_glossary or "relation" in self.roles:  # beside a glossary's, "source" is a reference
            order = ["head", "alias", "term", "tail", "expansion", "meaning", "definition"]
        if {"head", "tail", "relation"} <= set(self.roles):
            order = ["head", "tail"]
        return [column for wanted in order for column, role in enumerate(self.roles) if role == wanted]


@lru_cache(maxsize=1024)
def role_of(header: str) -> str | None:
    """A header may have a remark in brackets, a plural, or a word before it: "Business Term", "Acronym(s)"."""
    words = split_name(re.sub(r"\(.*\)", "", header).partition("/")[0].strip())
    if words[0] in OTHER_TERMS:
        return None
    for name in (" ".join(words), words[-1]):
        for role, pattern in ROLES.items():
            is_telling = name == " ".join(words) or name in ("term", "acronym", "abbreviation", "definition")
            if is_telling and re.fullmatch(f"(?:{pattern})s?", name):
                return role
    return None


def entry_triples(names: Sequence[str], definitions: Sequence[str]) -> Iterator[Triple]:
    """Each of `names` may list several, with semicolons. Only the first definition counts."""
    *aliases, meanings = (_listed(cell) for cell in names)
    for meaning in meanings:
        yield from ((alias, SYNONYM, meaning) for cell in aliases for alias in cell)
        yield from ((meaning, DEFINITION, definition) for definition in definitions[:1])


def pair_triples(term: str, meaning: str) -> list[Triple]:
    if is_description(meaning):
        return [(term, DEFINITION, meaning)]
    return [(term, SYNONYM, expansion) for expansion in _listed(meaning)]


def record_triples(record: Mapping[object, object]) -> list[Triple]:
    """Read a row that is given as a dict. A field may be `None`, or a list."""
    columns = Columns.named(list(map(str, record)))
    if not columns.are_enough and not set(columns.roles) & set(NAMING):
        raise ValueError(
            "A fact's fields are term, expansion and definition, or head, relation and tail; "
            f"not {', '.join(map(str, record)) or 'none'}."
        )
    cells = []
    for role, (field, value) in zip(columns.roles, record.items(), strict=True):
        parts = value if isinstance(value, list | tuple) else [] if value is None or role is None else [value]
        if role and not all(isinstance(part, str) for part in parts):
            raise TypeError(f"A fact's {field} is a string, not {value!r}.")
        cells.append("; ".join(map(str, parts)).strip())
    return columns.triples(cells)


def is_description(text: str) -> bool:
    """Tell a sentence that describes a thing from another name for it, or from a list of names."""
    if _is_proper_name(text):
        return False
    longest = max(len(part.split()) for part in LIST_SEPARATOR.split(text))
    is_sentence = text.endswith(".") or text.lower().startswith(("a ", "an "))
    is_unspaced = longest == 1 and not LIST_SEPARATOR.search(text) and len(terms_of(text)) > 2 * LONGEST_NAME
    return longest > LONGEST_NAME or (is_sentence and longest > 3) or is_unspaced or text.endswith("。")


@lru_cache(maxsize=1024)
def is_definition(relation: str) -> bool:
    return bool(DEFINES.fullmatch(" ".join(split_name(relation))))


def _without_placeholders(cells: list[str], keep: int | None) -> list[str]:
    """Blank each "N/A", but not in a row's only column of terms, or where the row spells it out."""
    initials = {"".join(word[0] for word in cell.lower().split()) for cell in cells if " " in cell}
    is_spelt_out = [cell.lower().replace("/", "") in initials for cell in cells]
    return [
        "" if PLACEHOLDER.fullmatch(cell) and column != keep and not is_spelt_out[column] else cell
        for column, cell in enumerate(cells)
    ]


def _is_proper_name(text: str) -> bool:
    """All but the small words have a capital, as in "Bank of the West Inc."."""
    words = text.split()
    capitalised = sum(word[0].isupper() for word in words)
    return 2 * capitalised > len(words) and not any(word.islower() and len(word) > 3 for word in words)


def _listed(cell: str) -> list[str]:
    return [name.strip() for name in LIST_SEPARATOR.split(cell) if name.strip()] or [cell]
