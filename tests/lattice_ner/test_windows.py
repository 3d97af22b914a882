import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from latticework.text.spans import Span, stitch
from latticework.text.windows import OVERLAP, WINDOW, windows

texts = st.lists(st.sampled_from(["字", "字" * 90, "。", "！”", " ", "\n", "a!", " " * 200]), max_size=12).map("".join)


@given(texts)
def test_windows_are_bounded_and_cover_all_but_white_space(text):
    bounds = list(windows(text))
    assert all(0 < end - start <= WINDOW for start, end in bounds)
    covered = {place for start, end in bounds for place in range(start, end)}
    assert covered >= {place for place, character in enumerate(text) if not character.isspace()}


def test_sentences_end_at_stops_and_line_breaks_but_not_inside_a_name():
    text = " 他说：“好！”Yahoo!来了。\n 是吗"
    assert [text[start:end] for start, end in windows(text)] == ["他说：“好！”", "Yahoo!来了。", "是吗"]


def stitched(length, tag):
    spans, read_up_to = [], 0
    for start, end in windows("字" * length):
        stitch(spans, tag(start, end), start, read_up_to)
        read_up_to = end
    return spans


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, OVERLAP - 1)), min_size=1, max_size=40))
def test_no_entity_is_lost_halved_or_doubled_at_an_edge(gaps_and_lengths):
    edges = list(itertools.accumulate(itertools.chain.from_iterable(gaps_and_lengths)))
    truth = [Span(start, end, "LOC", 1.0) for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def tag(start, end):  # a perfect tagger, which takes the visible part of a cut entity for a whole one
        cut = [span._replace(start=max(span.start, start), end=min(span.end, end)) for span in truth]
        return [span for span in cut if span.start < span.end]

    assert stitched(edges[-1], tag) == truth


@given(st.integers(0, 1000))
def test_windows_that_disagree_still_give_ordered_disjoint_spans(seed):
    generator = random.Random(seed)

    def tag(start, end):
        edges = sorted(generator.sample(range(start, end + 1), generator.choice([2, 4, 40])))
        return [Span(left, right, "LOC", 1.0) for left, right in itertools.pairwise(edges)]

    assert all(left.end <= right.start for left, right in itertools.pairwise(stitched(1000, tag)))


@given(st.text("北京，；。《》1 ", min_size=30, max_size=120))
def test_clauses_cover_what_sentences_do(text):
    def covered(by_clause):
        return [place for bounds in windows(text, by_clause) for place in range(*bounds)]

    assert covered(by_clause=True) == covered(by_clause=False)


def test_a_clause_ends_at_a_comma_outside_titles_and_numbers():
    first, second = (
        "我们全家人昨天晚上一起去电影院看了《你好，李焕英》这部非常感人的国产喜剧电影，",
        "所有人的电影票价加在一起算下来一共是1，200元人民币左右吧我记得好像是这样的，真贵。",
    )
    assert [(first + second)[slice(*bounds)] for bounds in windows(first + second, by_clause=True)] == [first, second]
