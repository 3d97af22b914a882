"""BMES tags: one tag per character, for the Beginning, Middle or End of an entity, or a Single-character one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

OUTSIDE = "O"
ANY_TYPE = "*"  # the label of a user's entry whose own type the model has not learnt


class Entity(NamedTuple):
    start: int
    end: int  # exclusive
    label: str


def tag_names(entity_types: Iterable[str]) -> list[str]:
    """List all tags; a tag's id is its place in this list."""
    return [OUTSIDE, *(f"{role}-{entity_type}" for entity_type in entity_types for role in "BMES")]


def opens(tag: str) -> bool:
    return tag[0] in "BS"


def closes(tag: str) -> bool:
    return tag[0] in "ES"


def continues(tag: str) -> bool:
    """Tell whether the tag's entity began at an earlier character."""
    return tag[0] in "ME"


def goes_on(tag: str) -> bool:
    """Tell whether the tag's entity ends at a later character."""
    return tag[0] in "BM"


def may_follow(previous: str, tag: str) -> bool:
    if goes_on(previous):
        return continues(tag) and tag[2:] == previous[2:]
    return not continues(tag)


def entities_to_tags(entities: Iterable[Entity], length: int) -> list[str]:
    tags = [OUTSIDE] * length
    for start, end, label in entities:
        if not 0 <= start < end <= length:
            raise ValueError(f"The entity {label} at {start}:{end} does not lie in a text of {length} characters.")
        if set(tags[start:end]) != {OUTSIDE}:
            raise ValueError(f"The entity {label} at {start}:{end} overlaps another; FLAT tags flat entities only.")
        roles = "S" if end - start == 1 else "B" + "M" * (end - start - 2) + "E"
        tags[start:end] = [f"{role}-{label}" for role in roles]
    return tags


def tags_to_entities(tags: Sequence[str]) -> Iterator[Entity]:
    """Read the entities off a well-formed sequence, such as the constrained CRF gives."""
    start = 0
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        if opens(tag):
            start = index
        if closes(tag):
            yield Entity(start, index + 1, tag[2:])
