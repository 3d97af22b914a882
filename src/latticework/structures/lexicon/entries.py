"""One entry of a lexicon, and the forms in which a user may write it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

HINT, FORCE, BLOCK = MODES = ("hint", "force", "block")
KEYS = ("word", "pattern", "type", "id", "aliases", "mode", "ignore_case")


class Entry(NamedTuple):
    """What a word or a pattern stands for."""

    type: str | None = None
    id: str | int | None = None
    mode: str = HINT
    ignore_case: bool = False


class Listing(NamedTuple):
    """An entry with the words, or the one regular expression, that it is listed under."""

    forms: Sequence[str]
    entry: Entry
    is_pattern: bool = False


def parse(item: object, default: Entry) -> Listing:
    """Read a word, a pair of a word and its type or its details, or a record. `default` has the lexicon's settings."""
    match item:
        case str(word):
            return Listing([word], default)
        case (str(word), str() | None as entity_type):
            return Listing([word], Entry(_stripped(entity_type), None, default.mode, default.ignore_case))
        case (str(word), Mapping() as details):
            return _parse_record({**details, "word": word}, default)
        case {"word": str()} | {"pattern": str()}:
            return _parse_record(item, default)
    raise TypeError(f"A lexicon's entry is a word, a word and its type, or a dict with a 'word'; not {item!r}.")


def to_record(form: str, entry: Entry, is_pattern: bool = False) -> dict[str, Any]:
    """Write an entry so that `parse` reads it back, whatever the lexicon's settings."""
    return {"pattern" if is_pattern else "word": form, **entry._asdict()}


def _parse_record(record: Any, default: Entry) -> Listing:
    is_pattern = "word" not in record
    name = record["pattern" if is_pattern else "word"]
    if unknown := [key for key in record if key not in KEYS]:
        raise ValueError(f"The entry {name!r} has the key {unknown[0]!r}; the keys are {', '.join(KEYS)}.")
    for key, kinds in {"type": (str,), "id": (str, int), "mode": (str,), "ignore_case": (bool,)}.items():
        if record.get(key) is not None and not isinstance(record[key], kinds):
            expected = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"The {key} of the entry {name!r} must be {expected}, not {record[key]!r}.")

    aliases = record.get("aliases") or []
    aliases = [aliases] if isinstance(aliases, str) else aliases
    if not isinstance(aliases, list | tuple | set) or not all(isinstance(alias, str) for alias in aliases):
        raise TypeError(f"The aliases of the entry {name!r} must be a list of strings, not {aliases!r}.")
    if "pattern" in record and ("word" in record or aliases):
        raise ValueError(f"The entry {name!r} has both words and a pattern. Make them two entries, with one id.")

    mode = record.get("mode") or (FORCE if is_pattern else default.mode)
    if mode not in MODES:
        raise ValueError(f"The mode of the entry {name!r} must be one of {', '.join(MODES)}, not {mode!r}.")
    ignore_case = default.ignore_case if record.get("ignore_case") is None else record["ignore_case"]
    entry = Entry(_stripped(record.get("type")), record.get("id"), mode, ignore_case)
    return Listing([name, *aliases], entry, is_pattern)


def _stripped(entity_type: str | None) -> str | None:
    return (entity_type or "").strip() or None
