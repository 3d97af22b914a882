"""The input layer that all readers share."""

import gzip
import json
import sys
from tempfile import NamedTemporaryFile
from unittest.mock import patch

import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value
from hypothesis import given
from hypothesis import strategies as st

from latticework import Database, KnowledgeGraph, Lexicon, skip_bad_records
from latticework.corpora.ner import read_ner, sentences_of
from latticework.corpora.ranking import read_passages, read_qrels, read_ranking, read_run
from latticework.corpora.sql import read_sql_pairs
from latticework.corpora.trees import read_trees
from latticework.io import files
from latticework.training.flat import FlatTask
from latticework.training.shadowgnn import ShadowGnnTask
from tests.support.family import ENTITIES, QUESTIONS, SHOP, TREES
from tests.support.local_hub import local_hub
from tests.support.processes import run_python
from tests.support.spreadsheets import FORMS, write_table, write_workbook

TABLES = {  # a reader, its rows, and what it must make of them
    "lexicon": (
        lambda path: dict(Lexicon(path)),
        [["Word", "TYPE"], ["人和药店", "ORG"], [], [" Tim Cook ", "PER"], ["北京", ""]],
        {"人和药店": "ORG", "Tim Cook": "PER", "北京": None},
    ),
    "glossary": (
        lambda path: list(KnowledgeGraph(path)),
        [["Term", "Meaning"], ["PO", "purchase order, signed"], ["PTO", "paid time off"]],
        [("PO", "synonym_of", "purchase order, signed"), ("PTO", "synonym_of", "paid time off")],
    ),
    "passages": (
        read_passages,
        [["ID", "Text"], [7, '"Lunch" is at noon; be there.'], [8, "午餐在中午十二点开始。"]],
        [{"id": "7", "text": '"Lunch" is at noon; be there.'}, {"id": "8", "text": "午餐在中午十二点开始。"}],
    ),
    "questions": (
        lambda path: list(read_sql_pairs(path, SHOP)["query"]),
        [["Question", "SQL"], ["Who, and where?", "SELECT name, city FROM customers"]],
        ["SELECT name, city FROM customers"],
    ),
    "ranking": (
        lambda path: [(row["passages"], row["grades"]) for row in read_ranking(path)],
        [["Query", "Positive", "negative_1", "negative_2"], ["lunch", "noon", "PO", "car"]],
        [(["PO", "car", "noon"], [0, 0, 1])],
    ),
    "qrels": (
        read_qrels,
        [["query-id", "corpus-id", "score"], ["q1", "d1", 2], ["q1", "d2", 0]],
        {"q1": {"d1": 2, "d2": 0}},
    ),
}
SENTENCE = "1\tHi\t_\tX\t_\t_\t{}\troot\t_\t_\n\n"
FAULTY = {  # a reader, a file's name, and its text with two good records and a bad one at line 3
    "lexicon": (Lexicon, "a.tsv", "北京\tLOC\n上海\tLOC\n天津\tLOC\tORG\n"),
    "graph": (KnowledgeGraph, "a.tsv", "a\tb\nc\td\ne\n"),
    "columns": (read_ner, "a.txt", "京 O\n\n海 ???\n\n津 O\n"),
    "spans": (read_ner, "a.jsonl", '{"text": "a", "entities": []}\n' * 2 + '{"text": "a", "entities": [[0, 9, "X"]]}'),
    "syntax": (read_passages, "a.jsonl", '{"text": "a"}\n\n{"text": \n{"text": "b"}'),
    "cells": (read_passages, "a.csv", "id,text\n1,a\n2,b,c\n3,d"),
    "pairs": (lambda path: read_sql_pairs(path, SHOP), "a.csv", "question,sql\na,b\nc,\nd,e"),
    "run": (read_run, "a.trec", "1 Q0 a 1 2 x\n2 Q0 a 1 2 x\n3 Q0 a\n"),
    "qrels": (read_qrels, "a.txt", "1 0 a 1\n2 0 a 1\n3 0 a high\n"),
    "trees": (read_trees, "a.conllu", "".join(map(SENTENCE.format, [0, 5, 0]))),
    "table": (lambda path: Database(path).source.run("SELECT * FROM a", 9, 9).rows, "a.csv", "x,y\n1,2\n3,4,5\n6,7"),
}
TEXT, NAMES = "😀张伟在北京", [(1, 3, "PER"), (4, 6, "LOC")]
STUDIO = [{"start": s, "end": e, "text": TEXT[s:e], "labels": [label]} for s, e, label in NAMES]
EXPORTS = {
    "doccano": {"id": 1, "text": TEXT, "label": NAMES, "Comments": []},
    "old doccano": {"data": TEXT, "label": NAMES},
    "doccano with relations": {
        "text": TEXT,
        "entities": [{"id": 4, "start_offset": s, "end_offset": e, "label": label} for s, e, label in NAMES],
    },
    "Label Studio": {
        "data": {"body": TEXT},
        "annotations": [
            {"result": [*({"value": value, "type": "labels"} for value in STUDIO), {"type": "relation"}]},
            {"result": [], "was_cancelled": True},
        ],
    },
    "Label Studio, short, in UTF-16 units": {
        "text": TEXT,
        "label": [value | {"start": value["start"] + 1, "end": value["end"] + 1} for value in STUDIO],
    },
    "tokens": {"tokens": ["😀", "张伟", "在", "北", "京"], "ner_tags": ["O", "B-PER", "O", "B-LOC", "I-LOC"]},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TABLES)
def test_every_form_of_a_table_gives_the_same(kind, form, tmp_path):
    read, rows, expected = TABLES[kind]
    assert read(write_table(tmp_path / "mine", rows, form)) == expected


@pytest.mark.parametrize("kind", TABLES)
def test_a_dataframe_is_a_table(kind):
    read, (header, *rows), expected = TABLES[kind]
    assert read(pd.DataFrame(rows, columns=header)) == expected


def test_a_dataframe_may_hold_lists_and_its_column_names_are_never_data():
    frame = pd.DataFrame({"text": [TEXT], "entities": [NAMES]})
    assert sentences_of(read_ner(frame)) == [(TEXT, NAMES)]
    assert dict(Lexicon(pd.DataFrame({"firm": ["青禾"], "kind": ["ORG"]}))) == {"青禾": "ORG"}
    assert list(KnowledgeGraph(pd.DataFrame([["PO", "order"]]))) == [("PO", "synonym_of", "order")]


@pytest.mark.parametrize(
    ("encoding", "text", "guess"),
    [
        ("big5", "臺灣的天氣很好，我們今天去臺北開會。", "big5hkscs"),
        ("cp950", "高雄\tLOC", "big5hkscs"),
        ("cp950", "宏碁\tORG\n恒生銀行\tORG\n陳大文\tPER", "big5hkscs"),
        ("cp932", "name,city\n田中,東京\nさくら,大阪", "cp932"),
        ("cp1252", "The café’s crème costs €5.", "cp1252"),
        ("cp1252", "item,price\nTea,£5", "cp1252"),
        ("cp1252", "term,meaning\n" + "T,plain words\n" * 60 + "X,Nestlé®", "cp1252"),
        ("utf-8", "a,b\n" * 300_000 + "café", None),
    ],
    ids=range(8),
)
def test_an_encoding_is_detected_and_a_guess_is_named(encoding, text, guess, tmp_path, caplog):
    (tmp_path / "a.txt").write_text(text + "\n", encoding, newline="\r\n")
    assert files.read_lines(tmp_path / "a.txt") == list(files.stream_lines(tmp_path / "a.txt")) == text.split("\n")
    assert (f"read as {guess}" in caplog.text and "encoding=" in caplog.text) if guess else not caplog.text


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Łódź,LOC", Lexicon),
        ("Łódź,city", KnowledgeGraph),
        ("text\nŁódź", read_passages),
        ("query,positive,negative\nŁódź,a,b", read_ranking),
        ("text,label\nŁódź,[]", read_ner),
        ("question,sql\nŁódź,a", lambda path, encoding: read_sql_pairs(path, SHOP, encoding=encoding)),
        (SENTENCE.format(0).replace("Hi", "Łódź"), read_trees),
        ("Łódź\n1", lambda path, encoding: Database(path, encoding=encoding).schema.types),
    ],
)
def test_every_reader_takes_an_encoding(text, read, tmp_path, caplog):
    (tmp_path / "a.csv").write_text(text, "cp1250")
    assert "Łódź" in str(list(read(tmp_path / "a.csv", encoding="cp1250")))
    assert not caplog.text
    for wrong in ("utf-8", "no-such"):
        with pytest.raises(ValueError, match=f"a.csv cannot be read as {wrong}"):
            read(tmp_path / "a.csv", encoding=wrong)


def test_a_bad_record_of_an_array_is_named_by_its_number(tmp_path):
    (tmp_path / "a.json").write_text('[\n{"text": "a"},\n{"txt": "b"}]')
    with pytest.raises(ValueError, match=r"a\.json, record 2"):
        read_passages(tmp_path / "a.json")


@given(
    st.lists(st.text("ab 北京😀\u2028", max_size=9), max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_streaming_gives_the_lines_wherever_the_chunks_end(lines, encoding, end, is_packed):
    lines = ["The first line, from 北京", *lines]
    data = "".join(line + end for line in lines).encode(encoding)
    with NamedTemporaryFile() as file, patch.object(files, "CHUNK", 62):
        file.write(gzip.compress(data) if is_packed else data)
        file.flush()
        assert list(files.stream_lines(file.name)) == files.read_lines(file.name) == lines


@pytest.mark.parametrize("kind", FAULTY)
def test_a_bad_record_is_named_or_skipped_and_counted(kind, tmp_path, caplog):
    read, name, text = FAULTY[kind]
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=rf"{name}, line 3\b"):
        read(tmp_path / name)
    with skip_bad_records() as skipped:
        assert len(read(tmp_path / name)) == 2
    assert len(skipped) == 1 and "Bad records skipped: 1" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a" * 500_000), "limit of 300,000 bytes"),
        (b"[" * 100_000, "nested too deeply"),
        (b"PK\3\4", "xlsx"),
    ],
    ids=["size", "depth", "zip"],
)
def test_what_is_beyond_the_limits_is_refused(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 300_000)
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_passages(tmp_path / "a.json")


def test_further_sheets_are_not_dropped_silently(tmp_path, caplog):
    assert list(Lexicon(write_workbook(tmp_path / "a.xlsx", Empty=[], Names=[["Tim Cook"]], Notes=[["x"]]))) == [
        "Tim Cook"
    ]
    assert "Names, Notes" in caplog.text


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("tool", EXPORTS)
def test_labelling_tools_exports(tool, indent, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([EXPORTS[tool]] if indent else EXPORTS[tool], indent=indent))
    assert sentences_of(read_ner(tmp_path / "a.json")) == [(TEXT, NAMES)]


def test_tags_that_are_bare_numbers_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"tokens": ["a"], "ner_tags": [1]}')
    with pytest.raises(ValueError, match="numbers without names"):
        read_ner(tmp_path / "a.jsonl")


def test_a_dataset_folder_gives_the_split_for_the_purpose(tmp_path):
    features = Features({"tokens": List(Value("string")), "ner_tags": List(ClassLabel(names=["O", "B-LOC"]))})
    splits = {"train": "京", "validation": "沪", "test": "津"}
    rows = {name: Dataset.from_list([{"tokens": [text], "ner_tags": [1]}], features) for name, text in splits.items()}
    DatasetDict(rows).save_to_disk(tmp_path)
    read = [sentences_of(FlatTask().read_for(purpose, tmp_path)) for purpose in ("train", "dev", "test")]
    assert read == [[(text, [(0, 1, "LOC")])] for text in splits.values()]
    assert sentences_of(FlatTask().read_for("train", f"{tmp_path}:test")) == read[2]
    with pytest.raises(ValueError, match="has the splits"):
        read_ner(f"{tmp_path}:other")


def test_every_task_reads_a_dataset_folder(case, tmp_path):
    is_json = case.data.suffix == ".jsonl"
    rows = (
        Dataset.from_list(list(map(json.loads, case.data.read_text().splitlines()))) if is_json else read_trees(TREES)
    )
    rows.save_to_disk(tmp_path)
    assert case.task.read_for("train", tmp_path).to_list() == case.task.read(case.data).to_list()


def test_a_dataset_is_read_from_the_hub(tmp_path):
    code = """
from latticework.training.flat import FlatTask
print(json.dumps(FlatTask().read_for("train", "me/names").to_list()))
"""
    with local_hub() as hub:
        hub.repos["me/names"] = {
            "train.jsonl": ENTITIES.read_bytes(),
            "test.jsonl": ENTITIES.read_bytes().split(b"\n")[0],
        }
        found = run_python(code, cwd=tmp_path, HF_HOME=tmp_path, HF_UPDATE_DOWNLOAD_COUNTS=0, **hub.environment)
    assert found == read_ner(ENTITIES).to_list()


def test_spiders_folder_gives_its_training_and_dev_files(tmp_path):
    (tmp_path / "database/shop").mkdir(parents=True)
    (tmp_path / "database/shop/shop.sqlite").write_bytes(SHOP.read_bytes())
    records = [json.loads(line) | {"db_id": "shop", "sql": {}} for line in QUESTIONS.read_text().splitlines()]
    for name, part in {"train_spider": records[:5], "train_others": records[5:7], "dev": records[7:]}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(part))
    assert [len(ShadowGnnTask().read_for(purpose, tmp_path)) for purpose in ("train", "dev")] == [7, 3]


def test_raw_text_is_parsed_a_line_to_a_sentence(tmp_path):
    spacy = pytest.importorskip("spacy")

    @spacy.Language.component("first_word_is_root")
    def parse(document):
        for token in document:
            token.head, token.dep_ = document[0], "dep"
        return document

    parser = spacy.blank("en")
    parser.add_pipe("first_word_is_root")
    parser.to_disk(tmp_path / "parser")
    (tmp_path / "a.txt").write_text("Don't  go. Stay!\n\nHi\n")
    first, second = read_trees(tmp_path / "a.txt", str(tmp_path / "parser"))["conllu"]
    rows = [line.split("\t") for line in first.splitlines()[1:-1]]
    assert [(row[1], row[6]) for row in rows] == [
        ("Do", "0"),
        *((form, "1") for form in ["n't", "go", ".", "Stay", "!"]),
    ]
    assert (first.splitlines()[0], second.splitlines()[0]) == ("# text = Don't go. Stay!", "# text = Hi")


@pytest.mark.parametrize("form", FORMS)
def test_offsets_in_a_table_count_the_spaces_before_the_text(form, tmp_path):
    path = write_table(tmp_path / "a", [["Text", "Label"], [" \u3000张伟在北京", '[[2, 4, "PER"]]']], form)
    assert sentences_of(read_ner(path)) == [(" \u3000张伟在北京", [(2, 4, "PER")])]


@pytest.mark.parametrize(
    ("name", "text", "read", "expected"),
    [
        (
            "a.csv",
            "PO,purchase order; form\nPTO,time off; leave",
            lambda p: [one[0] for one in KnowledgeGraph(p)],
            ["PO", "PO", "PTO", "PTO"],
        ),
        ("a.txt", "q1 0 Paris,_Texas 2\n", read_qrels, {"q1": {"Paris,_Texas": 2}}),
        (
            "a.csv",
            'query,positive,negative\nq,[1] p,"[""m"",""n""]"',
            lambda p: read_ranking(p)[0]["passages"],
            ["m", "n", "[1] p"],
        ),
        ("a.csv", "Score,corpus-id,query-id,note\n2,d1,q1,x", read_qrels, {"q1": {"d1": 2}}),
        ("a.tsv", SENTENCE.format(0), lambda p: len(read_trees(p)), 1),
        ("a.csv", "京 S-LOC\n", lambda p: sentences_of(read_ner(p)), [("京", [(0, 1, "LOC")])]),
        ("a.tsv", "Title\n" * 5 + "word\ttype\n北京\tLOC", lambda p: dict(Lexicon(p)), {"北京": "LOC"}),
        (
            "a.jsonl",
            '{"text": "a", "spans": [], "answer": "reject"}\n{"text": "b", "spans": [], "answer": "accept"}',
            lambda p: sentences_of(read_ner(p)),
            [("b", [])],
        ),
    ],
    ids=["semicolon", "comma", "list", "order", "conllu", "columns", "title", "prodigy"],
)
def test_content_that_could_mislead(name, text, read, expected, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read(tmp_path / name) == expected


@pytest.mark.parametrize("text", ["query\tpassage\tscore\nq1\td1\t0.5\nq2\td1\t1", "\nq1 0 d1 high\nq2 0 d1 1"])
def test_a_bad_first_judgment_is_no_title(text, tmp_path):
    (tmp_path / "a.tsv").write_text(text)
    with pytest.raises(ValueError, match="line 2"):
        read_qrels(tmp_path / "a.tsv")


@pytest.mark.parametrize(
    "source",
    ["host=db password=SECRET", "jdbc:postgresql://db/shop?password=SECRET", ["postgresql://me:SECRET@db/shop"]],
)
def test_a_connection_string_in_place_of_a_file_keeps_its_secret(source):
    with pytest.raises(FileNotFoundError) as raised:
        Database(source)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("library", ["chardet", "pandas"])
def test_a_missing_library_is_named(library, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / "a.csv").write_text("北京,LOC", encoding="utf-8")
    with pytest.raises(ImportError, match=f"pip install {library}"):
        Lexicon(tmp_path / "a.csv")
