"""Glossaries as people keep them, and the senses that come of them."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import KnowledgeGraph
from latticework.structures.graph.writing import SUFFIXES, write_graph

TEXT = "A document sent to a supplier"
PO, DEFINED = ("PO", "synonym_of", "purchase order"), ("purchase order", "defined_as", TEXT)
PTO, VACATION = ("PTO", "synonym_of", "paid time off"), ("PTO", "synonym_of", "vacation")
ROW = {"term": "PO", "expansion": "purchase order", "definition": TEXT}


def read(tmp_path, content, name="glossary.csv"):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return list(KnowledgeGraph(tmp_path / name))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"Term,Abbreviation,Definition\npurchase order,PO,{TEXT}\n", [PO, DEFINED]),
        (f"Term,Abbreviation,Definition\npurchase order,,{TEXT}\n", [DEFINED]),
        ("Acronym,Spelled Out,Department\nPO,purchase order,Finance\nPTO,paid time off,HR\n", [PO, PTO]),
        (f"Acronym,Description,Full Name\nPO,{TEXT},purchase order\n", [PO, DEFINED]),
        ("Term,Expansion\nPTO,paid time off; vacation\n", [PTO, VACATION]),
        (f"Business Term,Type,Definition,Source\npurchase order,noun,{TEXT},Finance\n", [DEFINED]),
        (f"Acronym(s),Meaning,Description\nPO,purchase order,{TEXT}\n", [PO, DEFINED]),
        (f"Term,Definition,Related Term\npurchase order,{TEXT},invoice\n", [DEFINED]),
        (f"Term,Expansion,Definition\npurchase order,N/A,{TEXT}\nPTO,paid time off,-\n", [DEFINED, PTO]),
        (f"Term,Abbreviation,Definition\npurchase order,N/A,{TEXT}\n", [DEFINED]),
        ("Acronym,Full Name\nTBD,to be decided\n", [("TBD", "synonym_of", "to be decided")]),
        ("| Term | Meaning |\n|---|:--|\n| PO | purchase order |\n", [PO]),
        ("source,type,target\nAna,leads,Sales\n", [("Ana", "leads", "Sales")]),
        (
            "缩写,全称,说明\nPO,采购订单,订货文件\n",
            [("PO", "synonym_of", "采购订单"), ("采购订单", "defined_as", "订货文件")],
        ),
        ("- **PO**: purchase order\n- PTO – paid time off; vacation\n", [PO, PTO, VACATION]),
        ("PO = purchase order, signed\n", [("PO", "synonym_of", "purchase order, signed")]),
        ("Alien: Covenant,directed_by,Scott\nHeat,directed_by,Mann\n", None),
        ("PO, purchase order\nQBR, stands for, quarterly review\n", [PO, ("QBR", "stands for", "quarterly review")]),
        (
            "PO, purchase order\nQBR, stands for, quarterly review\nPTO = paid time off\nPTO: vacation\n",
            [PO, ("QBR", "stands for", "quarterly review"), PTO, VACATION],
        ),
    ],
)
def test_a_clear_file_is_read_without_a_word(tmp_path, caplog, content, expected):
    assert read(tmp_path, content) == (expected or [tuple(line.split(",")) for line in content.splitlines()])
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("content", "expected", "said"),
    [
        ("Acronym,Langform\nPO,purchase order\n", [PO], "Langform is taken for the meaning"),
        (f"Acronym,Langform,Description\nPO,purchase order,{TEXT}\n", [PO, DEFINED], "taken for the expansion"),
        (f"Begriff,Definition\npurchase order,{TEXT}\n", [DEFINED], "Begriff is taken for the term"),
        (f"PO,purchase order,{TEXT}\n", [PO, DEFINED], "taken for term, expansion, definition"),
        ("PO,purchase order,Finance\nPTO,paid time off,HR\n", [PO, PTO], "taken for term, expansion."),
        ("Ana,boss,Ben\n", [("Ana", "boss", "Ben")], "taken for head, relation, tail"),
        ("Term,Meaning\nPO,purchase order\nPTO,\n", [PO], "without a meaning: 1, first in line 3"),
        ("Our words\nPO = purchase order\n", [PO], "line 1: taken for a title"),
        ("Term,Meaning\n", [], "holds no fact"),
    ],
)
def test_a_guess_is_told(tmp_path, caplog, content, expected, said):
    assert read(tmp_path, content) == expected
    assert said in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Acronym,Langform,Abteilung\nPO,purchase order,Finance\n", "which of the columns .* holds the meaning"),
        ("Term,Meaning\nPO,purchase order, signed\n", "line 2: 3 cells"),
        ("Term,Meaning\n,purchase order\n", "line 2: the row has no term"),
        ("PO = purchase order\nPTO\n", "line 2"),
    ],
)
def test_what_cannot_be_guessed_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_rows_come_in_any_container(tmp_path):
    by_term = {"PO": {"expansion": "purchase order", "definition": TEXT}}
    for rows in ([ROW], ROW, by_term, pd.DataFrame([ROW]), [ROW | {"owner": 7}], {"glossary": [ROW]}):
        assert list(KnowledgeGraph(rows)) == [PO, DEFINED]
    assert read(tmp_path, json.dumps(by_term), "a.json") == read(tmp_path, json.dumps(ROW), "a.jsonl") == [PO, DEFINED]
    assert list(KnowledgeGraph([ROW | {"definition": None}, ("a", "b", "c")])) == [PO, ("a", "b", "c")]
    assert list(KnowledgeGraph({"purchase order": TEXT})) == [DEFINED]
    with pytest.raises(ValueError, match="not foo, bar"):
        KnowledgeGraph([{"foo": "PO", "bar": "purchase order"}])


@pytest.mark.parametrize(
    "name", ["Advanced Micro Devices Inc.", "Office of the United Nations High Commissioner for Refugees"]
)
def test_a_long_proper_name_is_no_definition(name):
    assert list(KnowledgeGraph({"X": name})) == [("X", "synonym_of", name)]


def test_a_name_that_also_defines_another_is_still_looked_for():
    graph = KnowledgeGraph([PO, ("form", "definition", "Purchase order"), DEFINED])
    assert graph.longest == {"purchase": 2}


def test_each_row_is_one_sense():
    rows = [ROW, {"term": "PO", "expansion": "post office"}, ROW | {"term": "PTO", "expansion": "leave; vacation"}]
    graph = KnowledgeGraph(rows)
    assert [sense[1:3] for sense in graph.senses("PO")] == [(("purchase order",), TEXT), (("post office",), "")]
    assert [sense[1:3] for sense in graph.senses("PTO")] == [(("leave", "vacation"), TEXT)]
    assert [sense[1:3] for sense in graph.senses("purchase order")] == [((), TEXT)]
    assert graph.senses("post office") == []


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".csv.gz", ""])
@settings(max_examples=8)
@given(
    triples=st.lists(
        st.tuples(*[st.sampled_from(["=1", "a,b", 'c "d"', "é: 北", "e; f", "-"])] * 3), min_size=1, max_size=3
    )
)
def test_a_written_graph_is_read_back(tmp_path_factory, suffix, triples):
    path = tmp_path_factory.mktemp("graph") / f"graph{suffix}"
    write_graph(triples, path)
    assert list(KnowledgeGraph(path)) == triples
    starts = {".json": b"[[", ".jsonl": b'{"head"', ".csv": b"head,", ".xlsx": b"PK", ".csv.gz": b"\x1f\x8b"}
    assert path.read_bytes().startswith(starts.get(suffix, b"head\t"))
