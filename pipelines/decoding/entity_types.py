"""Which types of entity a request to `lattice-ner` asks for."""

from collections.abc import Iterable
from typing import NamedTuple

from latticework.configuration.flat import FlatConfig
from latticework.text.addresses import ADDRESS, PLACE
from latticework.text.patterns import PATTERN_TYPES

ALL = "all"
PERSON = "PER"
PERSONAL_TYPES = (PERSON, "PHONE", "EMAIL", "ID_CARD", "BANK_CARD", "PLATE", ADDRESS)


class Types(NamedTuple):
    returned: frozenset[str]
    by_pattern: frozenset[str]  # those of them that the built-in patterns look for


def checked_types(types: object) -> str | tuple[str, ...] | None:
    if types is None or (isinstance(types, str) and types == ALL):
        return types
    if isinstance(types, str):
        return (types,)
    names = tuple(types) if isinstance(types, Iterable) else ()
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(f'types is "all" or a list of one or more names, not {types!r}.')
    return names


def chosen_types(asked: str | tuple[str, ...] | None, config: FlatConfig, listed: set[str], redacts: bool) -> Types:
    """Resolve what `checked_types` gave. `listed` are the types of the user's entries."""
    learned = set(config.entity_types)
    if asked is None and not redacts:
        return Types(frozenset(config.default_types or learned) | listed, by_pattern=frozenset())

    by_pattern = {*PATTERN_TYPES, ADDRESS} if PLACE in learned else set(PATTERN_TYPES)
    known = learned | listed | by_pattern
    if asked is None:
        if missing := [label for label in (PERSON, PLACE) if label not in learned]:
            raise ValueError(f"This model has no label {missing[0]}, so name the types to redact, of {_list(known)}.")
        # A name that the lexicon calls a CUSTOMER is no longer a PER, and must not slip through for that.
        names = set(PERSONAL_TYPES) | (listed - learned)
    else:
        names = known if asked == ALL else set(asked)
    if unknown := names - known:
        raise ValueError(f"There is no type {_list(unknown)}. The types are {_list(known)}.")
    if not redacts:
        by_pattern -= learned  # a model that has learnt such a type knows the user's sense of it
    return Types(frozenset(names), frozenset(names & by_pattern))


def _list(names: set[str]) -> str:
    return ", ".join(sorted(names))
