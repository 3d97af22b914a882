"""What the recipe takes from WordNet's database files: the parts of speech of words."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from latticework.io.files import read_lines

FOLDER = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))  # where Debian's wordnet-base puts them
TAGS = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}


@cache
def parts_of_speech() -> dict[str, Counter[str]]:
    """Count each lower-case lemma's senses by their part of speech."""
    senses: dict[str, Counter[str]] = defaultdict(Counter)
    for part, tag in TAGS.items():
        for line in _synsets(part):
            _, _, _, size, *fields = line.split()
            for lemma in fields[: 2 * int(size, 16) : 2]:
                is_name = tag == "NOUN" and lemma[0].isupper()
                senses[lemma.partition("(")[0].lower()]["PROPN" if is_name else tag] += 1
    return dict(senses)


def _synsets(part: str) -> Iterator[str]:
    if not FOLDER.is_dir():
        raise SystemExit(f"There is no folder {FOLDER}. Install wordnet-base, or set WNSEARCHDIR to WordNet's files.")
    return (line for line in read_lines(FOLDER / f"data.{part}") if line[:1].isdigit())
