"""An XML parser is the oracle: whatever a user's text holds, it is found as text, and makes no element."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from latticework import draw_entities, draw_query, draw_ranking, draw_tree
from latticework.drawings.canvas import tiers
from latticework.drawings.flat import highlighted
from latticework.tokenization.flat import Word
from tests.support.family import tiny_tree_model

SVG = "{http://www.w3.org/2000/svg}"
SHAPES = {"svg", "title", "rect", "g", "text", "polyline", "polygon", "line", "circle"}
TAGS = SHAPES | {"style", "div", "section", "h3", "p", "pre", "table", "tr", "th", "td", "b", "span", "small", "mark"}
HOSTILE = "<script>alert(1)</script>&amp;\"'${1+1}{{value}}@children"
ANSWER = {"sql": "SELECT 1", "score": 0.9, "message": None, "links": [], "unused_words": [], "truncated": False}


def drawings(text):
    entity = {"word": text, "entity_group": text, "start": 0, "end": len(text)}
    yield draw_entities(text, [entity | {"evidence": [{"start": 0, "end": 1, "type": text, "source": "user"}]}])
    yield highlighted(text, [entity], {})
    yield draw_query("", ANSWER | {"columns": ["year", text], "rows": [[2020, 1], [2021, 2], [2022, 3]]})
    link = {"start": 0, "end": 1, "table": text, "column": text, "value": text, "kind": "value"}
    result = {"sql": text, "score": 0.5, "message": text, "links": [link], "unused_words": []}
    yield draw_query(f"a {text}", result | {"columns": [text], "rows": [[text], [None]], "truncated": False})
    ranking = [{"corpus_id": 0, "score": 1.0, "text": text, "paths": [{"triples": [[text, text, text]]}]}]
    yield draw_ranking(ranking, without=ranking)
    tree = [{"id": n, "form": text, "upos": text, "head": n - 1, "deprel": text} for n in (1, 2)]
    yield draw_tree({"generated_text": text, "tree": tree, "levels": [["[root]"], [text, "[dep]"], [text, text]]})


@given(st.text(st.characters(), min_size=1, max_size=40))
@example(HOSTILE)
@example("\0\ud800]]>")
def test_a_users_text_stays_text(text):
    for drawing in drawings(text):
        root = ElementTree.fromstring(drawing._repr_html_())
        assert {element.tag.rpartition("}")[2] for element in root.iter()} <= TAGS
        assert not text.isprintable() or text in "".join(root.itertext())


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5)).map(lambda one: (one[0], sum(one))), max_size=9))
def test_spans_of_one_tier_do_not_overlap(spans):
    cells = [(place, tier) for span, tier in zip(spans, tiers(spans), strict=True) for place in range(*span)]
    assert len(set(cells)) == len(cells)


def test_a_placeholder_stands_over_the_word_that_it_becomes():
    [result] = tiny_tree_model()("the dog likes [dobj] .", seed=0, max_words=5)
    texts = ElementTree.fromstring(draw_tree(result)).iter(f"{SVG}text")
    columns = [(text.text, text.get("x")) for text in texts]
    [root], [dobj] = ([word["form"] for word in result["tree"] if word["deprel"] == name] for name in ("root", "dobj"))
    assert {(root, dict(columns)["[root]"]), (dobj, dict(columns)["[dobj]"])} <= set(columns)


def test_html_is_not_saved_as_svg(tmp_path):
    with pytest.raises(ValueError, match="HTML"):
        draw_ranking([]).save(tmp_path / "a.svg")


def query_of(**result):
    return ElementTree.fromstring(draw_query("", ANSWER | {"rows": None} | result))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 40)), max_size=9))
def test_no_line_ends_inside_a_name(gaps_and_lengths):
    text, entities = "", []
    for gap, length in gaps_and_lengths:
        start = len(text) + gap
        text += "的" * gap + "名" * length
        entities.append(
            {"word": "名" * length, "entity_group": "PER", "start": start, "end": len(text), "evidence": []}
        )
    words = [Word(start, start + 2, None, "builtin") for start in range(0, len(text) - 1, 3)]
    texts = ElementTree.fromstring(draw_entities(text, entities, words)).iter(f"{SVG}text")
    characters = [one for one in texts if one.get("font-size") == "20"]
    assert "".join(one.text for one in characters) == text
    assert all(len({one.get("y") for one in characters[name["start"] : name["end"]]}) == 1 for name in entities)


def test_a_sure_answer_a_doubtful_one_a_guess_and_a_refusal_differ_in_words_and_in_colour():
    results = [{"score": 0.9}, {"score": 0.5}, {"score": 0.11}, {"score": 0.11, "sql": None}]
    banners = [query_of(**result).find("p") for result in results]
    assert len({banner.get("class") for banner in banners}) == len({banner.findtext("b") for banner in banners}) == 4
    assert "11%" in "".join(banners[2].itertext())


def test_a_chart_has_time_and_values_to_scale():
    rows = [["2024-01-11", 30], [None, 5], ["2024-01-01", 10], ["2024-01-02", None], ["2024-01-31", -10]]
    dots = list(query_of(columns=["day", "sum"], rows=rows).iter("circle"))
    assert [dot.findtext("title") for dot in dots] == ["2024-01-01: 10", "2024-01-11: 30", "2024-01-31: -10"]
    xs, ys = ([float(dot.get(name).rstrip("%")) for dot in dots] for name in ("cx", "cy"))
    assert (xs[1] - xs[0]) / (xs[2] - xs[0]) == pytest.approx(1 / 3, abs=0.01)
    assert ys[1] < ys[0] == pytest.approx((ys[1] + ys[2]) / 2, abs=0.1)


@pytest.mark.parametrize(
    ("name", "periods", "measure", "is_trend"),
    [
        ("quarter", ["2024-Q1", "2024-Q2", "2025-Q1"], 0, True),
        ("strftime('%Y', day)", ["2021", "2022", "2023"], 2.5, True),
        ("id", [2021, 2022, 2023], 1, False),
        ("month", ["2024-01", "2024-01", "2024-02"], 1, False),
        ("code", ["2024-11", "2024-12", "2024-13"], 1, False),
        ("month", ["2024-01", "2024-02", "2024-03"], "Ann", False),
    ],
)
def test_only_measures_over_distinct_periods_get_a_chart(name, periods, measure, is_trend):
    drawing = query_of(columns=[name, "measure"], rows=[[period, measure] for period in periods])
    assert (drawing.find(".//polyline") is not None) == is_trend


@pytest.mark.parametrize(
    ("number", "truncated", "said"),
    [(1, False, "1 row."), (1200, False, "1,200 rows. The first 500 are shown."), (3, True, "More than 3 rows.")],
)
def test_the_rows_are_counted(number, truncated, said):
    assert said in query_of(columns=["a"], rows=[[1]] * number, truncated=truncated).itertext()


def test_a_long_passage_is_shown_by_the_part_that_earned_its_score():
    result = {"corpus_id": 0, "score": 0.0, "text": "One. Two. Three.", "start": 5, "end": 9, "paths": []}
    assert {"… Two. …", " 50%"} <= set(ElementTree.fromstring(draw_ranking([result])).itertext())


def test_only_the_users_facts_are_shown_as_theirs():
    path = {"triples": [["PO", "synonym_of", "order"], ["order", "is_a", "request"]], "sources": ["user", "builtin"]}
    drawing = ElementTree.fromstring(draw_ranking([{"corpus_id": 0, "score": 0.0, "text": "", "paths": [path]}]))
    assert "yours: PO synonym of order; built in: order is a request" in "".join(drawing.itertext())
    assert [tag.text for tag in drawing.findall(".//span[@class='tag own']")] == ["PO", "order"]
