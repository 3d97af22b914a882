"""Quality and diversity of generated sentences, as the Iterative Expansion paper measures them."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

ORDER = 5
TOKEN = re.compile(r"\w+|[^\w\s]")
Tokens = Sequence[str]


def bleu(samples: Sequence[Tokens], references: Sequence[Tokens] | None = None) -> float:
    """Corpus BLEU-5 in percent, unsmoothed, with all references for each sample. Without any, self-BLEU: all others."""
    pool = samples if references is None else references
    peaks: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0, 0])  # its two highest counts in one reference
    for reference in pool:
        for gram, count in _grams(reference).items():
            peaks[gram] = sorted([*peaks[gram], count], reverse=True)[:2]
    lengths = sorted(map(len, pool))
    matched, totals, expected = [0] * ORDER, [0] * ORDER, 0
    for sample in samples:
        for gram, count in _grams(sample).items():
            highest, second = peaks.get(gram, (0, 0))
            matched[len(gram) - 1] += min(count, second if references is None and count == highest else highest)
        totals = [total + max(len(sample) - order, 1) for order, total in enumerate(totals)]  # NLTK counts at least one
        place = bisect_left(lengths, len(sample))
        near = lengths[max(place - 1, 0) : place] + lengths[place + (references is None) :][:1]
        expected += min(near, key=lambda length: abs(length - len(sample)), default=0)
    if not all(matched):
        return 0.0
    brevity = min(0.0, 1 - expected / sum(map(len, samples)))
    return 100 * math.exp(
        brevity + sum(math.log(hit / total) for hit, total in zip(matched, totals, strict=True)) / ORDER
    )


def tokenize(texts: Iterable[str]) -> list[Tokens]:
    return [TOKEN.findall(text) for text in texts]


def _grams(tokens: Tokens) -> Counter[tuple[str, ...]]:
    return Counter(
        tuple(tokens[end - size : end]) for size in range(1, ORDER + 1) for end in range(size, len(tokens) + 1)
    )
