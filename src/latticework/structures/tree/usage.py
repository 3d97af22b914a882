"""What a corpus shows about its words apart from their order: their spacing, kinds and usual places in a tree."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import Self

from latticework.structures.tree.trees import ROOT, Sentence

PAIRED = '"'  # it opens and closes by turns
CLOSING, OPENING = ".,;:!?%)]”", "([“"  # glued in any corpus
LIKELY_LABELS = 3
MIN_COUNT = 2  # a rarer word counts as unknown
UNSEEN = -12.0  # the log-probability of an arc that the corpus lacks


@dataclass
class Usage:
    spaced: bool  # whether the language puts spaces between words
    glued_before: list[str]
    glued_after: list[str]
    glued_pairs: list[str]  # two forms and a tab, as in "gon\tna"
    tokens: dict[str, str]  # likewise, the multiword tokens: "de\tle" is "du"
    labels: dict[str, dict[str, float]]  # each lower-case word's likeliest labels; under "", an unknown word's
    arcs: dict[str, float]  # log P(side and label of the head | label)
    shares: dict[str, float]  # of all words, by label
    lexicon: dict[str, dict[str, int]] = field(default_factory=dict)  # how often each word has each part of speech

    @classmethod
    def count(cls, sentences: Sequence[Sentence]) -> Self:
        gaps = Counter((a.form, b.form, not a.space_after) for words in sentences for a, b in pairwise(words))
        # After a sign such as a hyphen, a word is glued by that sign's habit and not by its own.
        before = _mostly_glued(
            (b, glued, n) for (a, b, glued), n in gaps.items() if a[-1].isalnum() or not b[0].isalnum()
        )
        before = {form for form in before if not form.isalnum()}
        after = _mostly_glued((a, glued, count) for (a, b, glued), count in gaps.items() if b not in before)
        rest = ((a, b, glued, n) for (a, b, glued), n in gaps.items() if b not in before and a not in after)
        pairs = _mostly_glued((f"{a}\t{b}", glued, n) for a, b, glued, n in rest if PAIRED not in (a, b))
        spaced = 2 * sum(count for (_, _, glued), count in gaps.items() if glued) <= gaps.total()
        tokens = {
            "\t".join(part.form for part in words[index : index + word.token[1]]): word.token[0]
            for words in sentences
            for index, word in enumerate(words)
            if word.token
        }
        glued = [sorted(forms) if spaced else [] for forms in (before - {PAIRED}, after - {PAIRED}, pairs)]
        return cls(spaced, glued[0], glued[1], glued[2], tokens, *_count_labels(sentences), _count_tags(sentences))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**json.loads(data))

    def to_bytes(self) -> bytes:
        stored = {part.name: getattr(self, part.name) for part in fields(self)}
        if not self.lexicon:
            del stored["lexicon"]  # as in format 1
        return json.dumps(stored, separators=(",", ":")).encode()

    def __post_init__(self) -> None:
        self._before, self._after = {*self.glued_before, *CLOSING}, {*self.glued_after, *OPENING}
        self._pairs = set(self.glued_pairs)

    def space(self, sentence: Sentence, literal: Iterable[str] = ()) -> Sentence:
        """Set the spacing, and make multiword tokens, unless that would hide a `literal` word."""
        forms, kept, spaced, is_open, last = [word.form for word in sentence], set(literal), [], False, -1
        for index, (form, following) in enumerate(zip(forms, [*forms[1:], ""], strict=True)):
            is_open ^= form == PAIRED
            is_glued = form in self._after or following in self._before or f"{form}\t{following}" in self._pairs
            is_glued |= is_open and PAIRED in (form, following)
            is_latin = (form[-1] + following[:1]).isascii() and (form[-1] + following[:1]).isalnum()
            is_glued = (is_glued if self.spaced else not is_latin) and not (is_latin and kept & {form, following})
            token = None
            for size in (3, 2) if index > last and index + 1 < len(forms) else ():
                parts = forms[index : index + size]
                if (surface := self.tokens.get("\t".join(parts))) and not kept & set(parts):
                    token, last = (surface, len(parts)), index + len(parts) - 1
                    break
            space_after = index >= last and (not is_glued or not following)
            spaced.append(sentence[index]._replace(space_after=space_after, token=token))
        return spaced

    def split_clitic(self, form: str) -> list[str]:
        """Split a word as the corpus does: "don't" is "do" and "n't"."""
        cuts = (cut for cut in range(1, len(form) - 1) if "'" in form[cut:] and form[cut:] in self._before)
        return [form[:cut], form[cut:]] if (cut := next(cuts, 0)) else [form]

    def labels_of(self, form: str) -> dict[str, float]:
        return self.labels.get(form.lower(), self.labels[""])

    def tags_of(self, form: str) -> dict[str, int]:
        spellings = (form, form.lower(), form.capitalize(), form.upper())
        return next((self.lexicon[spelling] for spelling in spellings if spelling in self.lexicon), {})

    def arc(self, label: str, head_label: str, is_left: bool) -> float:
        return self.arcs.get(f"{label}{'<' if is_left else '>'}{head_label}", UNSEEN)


def _mostly_glued(gaps: Iterable[tuple[str, bool, int]]) -> set[str]:
    balance: Counter[str] = Counter()
    for key, glued, count in gaps:
        balance[key] += count if glued else -count
    return set(+balance)


def _count_tags(sentences: Sequence[Sentence]) -> dict[str, dict[str, int]]:
    lexicon: dict[str, dict[str, int]] = {}
    for (form, tag), count in Counter((word.form, word.upos) for words in sentences for word in words).most_common():
        lexicon.setdefault(form, {})[tag] = count
    return lexicon


def _count_labels(
    sentences: Sequence[Sentence],
) -> tuple[dict[str, dict[str, float]], dict[str, float], dict[str, float]]:
    uses = Counter((word.form.lower(), word.deprel if word.head else ROOT) for words in sentences for word in words)
    forms = Counter(word.form.lower() for words in sentences for word in words)
    labels: dict[str, Counter[str]] = defaultdict(Counter, {"": Counter([ROOT])})
    for (form, label), count in uses.items():
        labels[form if forms[form] >= MIN_COUNT else ""][label] += count
    arcs = Counter(
        (
            word.deprel,
            "<" if index < word.head else ">",
            words[word.head - 1].deprel if words[word.head - 1].head else ROOT,
        )
        for words in sentences
        for index, word in enumerate(words, start=1)
        if word.head
    )
    totals = Counter(word.deprel for words in sentences for word in words)
    likely = {
        form: {
            label: round(math.log(n / counts.total()), 1)
            for label, n in counts.most_common(LIKELY_LABELS if form else 8)
        }
        for form, counts in labels.items()
    }
    scores = {"".join(arc): round(math.log(count / totals[arc[0]]), 1) for arc, count in arcs.items()}
    return likely, scores, {label: count / totals.total() for label, count in totals.items()}
