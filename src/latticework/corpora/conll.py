"""Reads NER data in columns: one character or word a line, with a BIO, BIOES, BILOU or BMES tag."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from latticework.io.faults import reject
from latticework.text.tags import Entity

TAG = re.compile(r"O|[BIMESLU][-_]\S+")
METADATA = re.compile(r"# *([\w. ]+?) += ?(.*)")
INDEXED_CHARACTER = re.compile(r"(?:.|\ufffd+)\d+")  # Weibo's 科0: a character and its place in its word


@dataclass
class Block:
    """The lines of one sentence."""

    rows: dict[int, list[str]] = field(default_factory=dict)  # by line number
    text: str | None = None  # from a `# text =` comment


def read_columns(lines: list[str], path: object = "the data") -> Iterator[tuple[str, list[Entity]]]:
    """Yield each sentence's text and entities. The layout is recognised from the whole file."""
    blocks = [block for block in _blocks(lines) if block.rows]
    tag_column = _tag_column(blocks)
    blocks = [block for block in blocks if _is_tagged(block, tag_column, path)]
    rows = {number: row for block in blocks for number, row in block.rows.items()}
    numbered = tag_column > 1 and all(row[0].isdigit() for row in rows.values())
    tokens = {number: row[1 if numbered else 0] or " " for number, row in rows.items()}
    if all(map(INDEXED_CHARACTER.fullmatch, tokens.values())) and any(t.endswith("0") for t in tokens.values()):
        tokens = {number: token[0] for number, token in tokens.items()}
    by_word = is_by_word(tokens.values())

    for block in blocks:
        words = [tokens[number] for number in block.rows]
        yield from_tags(words, [row[tag_column] for row in block.rows.values()], by_word, block.text)


def is_by_word(tokens: Collection[str]) -> bool:
    return sum(len(token) > 1 and token.isalpha() for token in tokens) > len(tokens) / 10


def from_tags(tokens: list[str], tags: list[str], by_word: bool, text: str | None) -> tuple[str, list[Entity]]:
    text, bounds = _align(tokens, text) or _join(tokens, by_word)
    return text, _entities(tags, bounds)


def _blocks(lines: list[str]) -> Iterator[Block]:
    block = Block()
    for number, line in enumerate(lines, start=1):
        if not line.strip() or line.startswith("-DOCSTART-"):
            yield block
            block = Block()
            continue
        row = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line.rstrip() else line.split()
        if len(row) == 1 and line[0].isspace():
            row.insert(0, " ")  # the token is itself a space
        if metadata := METADATA.fullmatch(line.strip()):
            block.text = metadata[2] if metadata[1] == "text" else block.text
        elif not line.startswith("#") or any(map(TAG.fullmatch, row[1:])):
            block.rows[number] = row
    yield block


def _tag_column(blocks: list[Block]) -> int:
    """Return the last of the columns that hold most tags."""
    rows = (row for block in blocks for row in block.rows.values())
    counts = Counter(column for row in rows for column in range(1, len(row)) if TAG.fullmatch(row[column]))
    return max(counts, key=lambda column: (counts[column], column), default=1)


def _is_tagged(block: Block, column: int, path: object) -> bool:
    for number, row in block.rows.items():
        if len(row) <= column or not TAG.fullmatch(row[column]):
            reject(path, number, f"expected a token and a tag such as O or B-PER, not {' '.join(row):.60}")
            return False
    return True


def _align(words: list[str], text: str | None) -> tuple[str, list[tuple[int, int]]] | None:
    """Find the words in the sentence's own text, if it has one that holds them all."""
    if text is None:
        return None
    bounds, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0:
            return None
        end = start + len(word)
        bounds.append((start, end))
    return text, bounds


def _join(words: list[str], by_word: bool) -> tuple[str, list[tuple[int, int]]]:
    """Join the words, with a space only between two Latin ones."""
    text, bounds = "", []
    for word in words:
        meeting = text[-1:] + word[0]
        if by_word and text and meeting.isascii() and meeting.isalnum():
            text += " "
        bounds.append((len(text), len(text) + len(word)))
        text += word
    return text, bounds


def _entities(tags: list[str], bounds: list[tuple[int, int]]) -> list[Entity]:
    """Read any of the tagging schemes. As in conlleval, an inner tag that continues nothing opens an entity."""
    entities: list[Entity] = []
    open_label = None
    for tag, (start, end) in zip(tags, bounds, strict=True):
        role, label = tag[0], tag[2:]
        if role in "IMEL" and label == open_label:
            entities[-1] = entities[-1]._replace(end=end)
        elif role != "O":
            entities.append(Entity(start, end, label))
        open_label = label if role in "BIM" else None
    return entities
