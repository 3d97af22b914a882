"""Says which words of a refused question nothing in the database answers."""

from collections.abc import Sequence

from latticework.pipelines.decoding.evidence import Candidate
from latticework.tokenization.linking.links import Question
from latticework.tokenization.linking.typos import QUERY_WORDS

MIN_GAP = -5.0  # below this logit the network sees no gap at all
GAP_MARGIN = 2.0  # words that are this close to the likeliest gap are named with it


def refusal(question: Question, best: Candidate, gaps: Sequence[float], min_score: float) -> str:
    message = f"No query is likely to answer this: the best one scores below min_score={min_score:g}."
    phrases = [repr(question.span(first, last)) for first, last in _runs(_unanswered(question, best, gaps))]
    return f"Nothing in the database answers {' or '.join(phrases)}. {message}" if phrases else message


def _unanswered(question: Question, best: Candidate, gaps: Sequence[float]) -> list[int]:
    """Of the words that match nothing, take those that the network blames. Format 1 blames none, so takes them all."""
    known = {
        word for link in question.links if link.match in ("exact", "value") for word in range(link.first, link.last + 1)
    }
    known |= {word for first, (_, last) in question.periods.items() for word in range(first, last + 1)}
    words = [index for index in range(len(question.words)) if question.is_content(index) and index not in known]
    if not gaps:
        linked = {link.first for link in question.links}
        return [
            index for index in words if index not in linked and question.words[index].text.lower() not in QUERY_WORDS
        ]
    threshold = max(MIN_GAP, max((gaps[index] for index in words), default=0) - GAP_MARGIN)
    return [index for index in words if gaps[index] >= threshold or index in best.unused]


def _runs(words: list[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for word in words:
        first = runs.pop()[0] if runs and runs[-1][1] == word - 1 else word
        runs.append((first, word))
    return runs
