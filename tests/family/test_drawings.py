"""An XML parser is the oracle: whatever a user's text holds, it is found as text, and makes no element."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from latticework import draw_entities, draw_query, draw_ranking, draw_tree
from latticework.drawings.canvas import tiers
from tests.support.family import tiny_tree_model

TAGS = {
    "svg",
    "title",
    "rect",
    "g",
    "text",
    "polyline",
    "polygon",
    "div",
    "pre",
    "meter",
    "table",
    "tr",
    "th",
    "td",
    "b",
    "span",
}
HOSTILE = "<script>alert(1)</script>&amp;\"'"


def drawings(text):
    entity = {"word": text, "entity_group": text, "start": 0, "end": len(text)}
    yield draw_entities(text, [entity | {"evidence": [{"start": 0, "end": 1, "type": text, "source": "user"}]}])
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
    texts = ElementTree.fromstring(draw_tree(result)).iter("{http://www.w3.org/2000/svg}text")
    columns = [(text.text, text.get("x")) for text in texts]
    [root], [dobj] = ([word["form"] for word in result["tree"] if word["deprel"] == name] for name in ("root", "dobj"))
    assert {(root, dict(columns)["[root]"]), (dobj, dict(columns)["[dobj]"])} <= set(columns)


def test_html_is_not_saved_as_svg(tmp_path):
    with pytest.raises(ValueError, match="HTML"):
        draw_ranking([]).save(tmp_path / "a.svg")
