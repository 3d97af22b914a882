"""What each tab makes of its boxes, without a browser."""

import csv
import re
import sqlite3
from contextlib import closing
from io import BytesIO, StringIO
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import load_workbook

from latticework.demo import flat, iterative_expansion, kerm, lender, models, shadowgnn
from latticework.demo.downloads import as_csv, as_workbook, table_downloads
from tests.support.family import ROOT, SHOP, tiny_tree_model

SECRET = "swordfish"
NO_SETTINGS = ("", "", shadowgnn.DETECT, shadowgnn.DETECT, shadowgnn.DETECT)


@pytest.fixture(autouse=True)
def shared_models(request, monkeypatch):
    fixtures = {"lattice-ner": "ner", "text2sql": "sql", "passage-rerank": "rerank"}
    monkeypatch.setattr(models, "_load", lambda task: request.getfixturevalue(fixtures[task]))


@pytest.fixture
def upload(monkeypatch, tmp_path):
    """Put a file where Gradio would."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    (folder := tmp_path / "uploads/0a1b").mkdir(parents=True)

    def upload(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(folder / name)

    return upload


@pytest.fixture
def private(tmp_path):
    """A file of the server's, which would be valid as a table and as definitions."""
    (file := tmp_path / "private.csv").write_text(f"synonyms:\n  {SECRET}: loans\n")
    return file


def text_of(drawing, path="*"):
    elements = [element for element in ElementTree.fromstring(drawing).findall(path) if element.tag != "style"]
    return "\n".join("".join(element.itertext()) for element in elements)


def alert_of(drawing):
    return text_of(drawing, "*[@role='alert']")


@pytest.mark.parametrize("entries", ["赶来 org", "赶来\tOrg", "赶来，organisation", "word,type\n赶来,org"])
def test_a_type_may_be_written_in_any_case_or_by_its_name(entries):
    assert "赶来organisation (ORG)" in text_of(flat.find_names("他赶来了", entries, force=True))


def test_a_type_by_its_name_is_read_beside_an_untyped_entry():
    assert "not in this text: 张伟, 李四." in text_of(flat.find_names("他赶来了", "张伟 person\n李四", force=False))


def test_an_entry_that_stays_unmasked_gets_a_note():
    assert "not masked: 人和药店" in text_of(flat.find_names("张伟在人和药店上班", "人和药店 ORG", True, flat.REDACT))


def test_an_entry_that_did_nothing_gets_a_note():
    notes = text_of(
        flat.find_names("我們在臺北市政府", "台北市政府 ORG\n市政 X\n青禾 ORG", force=True), "*[@role='note']"
    )
    assert "not in this text: 青禾." in notes and "not marked: 市政." in notes


def test_a_limit_and_a_language_are_stated():
    assert "20,001 characters, and this page takes up to 20,000" in alert_of(flat.find_names("好" * 20_001, "", False))
    assert "reads Chinese" in text_of(flat.find_names("Ann lives in Oslo.", "", False))


@pytest.mark.parametrize("question", lender.QUESTIONS[:-1])
def test_the_suggested_questions_are_answered(question):
    assert re.search(r"\d rows?\.", text_of(shadowgnn.ask(question, None)))


def test_a_refusal_speaks_of_no_keyword():
    text = text_of(shadowgnn.ask("What is the weather like on Mars?", None))
    assert text.startswith("No answer.") and "min_score" not in text


def test_a_readers_warning_is_shown_with_the_files_own_name(upload):
    file = upload("towns.csv", "город,жители\nМосква,13\nКазань,1\nНовосибирск,2\n".encode("cp1251"))
    notes = text_of(shadowgnn.survey("", [file], *NO_SETTINGS)[0], "*[@role='note']")
    assert re.fullmatch(r"towns.csv is read as \S+, which is a guess. If it is wrong: Choose the “Encoding”.", notes)


def test_a_database_among_other_files_is_named(upload):
    files = [upload("pets.csv", "name\nRex\n"), upload("shop.sqlite", SHOP.read_bytes())]
    assert alert_of(shadowgnn.ask("How many pets?", files)).startswith("Upload shop.sqlite alone.")


def test_a_faulty_definition_is_named_beside_the_tables():
    overview, _, _ = shadowgnn.survey("", None, "computed:\n  loans.net: gross - 1", *NO_SETTINGS[1:])
    assert "'loans.net' is faulty" in alert_of(overview) and "principal number" in text_of(overview)


def test_a_schema_without_rows_gets_a_query(upload):
    text = text_of(shadowgnn.ask("How many pets are there?", [upload("zoo.sql", "CREATE TABLE pets (name TEXT);")]))
    assert "count(*) FROM pets" in text and "was not run" in text


def test_a_download_that_lacks_rows_says_how_many_there_are(upload, monkeypatch):
    monkeypatch.setattr(shadowgnn, "MAX_ROWS", 2)
    file = upload("pets.csv", "name,age\nRex,1\nTom,2\nKit,3\n")
    assert "only the first 2 rows of 3." in text_of(shadowgnn.ask("Show the names of all pets.", [file]))


@pytest.mark.parametrize(
    ("title", "fact"),
    [("An abbreviation", "yours: PO synonym of"), ("A term with a definition", "yours: Osprey defined as")],
)
def test_the_examples_show_the_glossary_at_work(rerank, title, fact):
    if "defined as" in fact and not rerank.tokenizer.read_senses:
        pytest.skip("this checkpoint reads no definitions")
    ranking = kerm.rank(*kerm.EXAMPLES[title], kerm.GLOSSARY)
    assert fact in text_of(ranking, "div/section[1]") and "yours" not in text_of(ranking, "div/section[2]")


def test_a_rewritten_sentence_has_the_kept_words(monkeypatch):
    monkeypatch.setattr(models, "_load", lambda task: tiny_tree_model())
    tree = (ROOT / "examples/trees.conllu").read_text("utf-8").split("\n\n")[1]  # which needs no parser
    sentences = text_of(iterative_expansion.rewrite_sentence(tree, "dog, in the garden", 2), "*[@class='text']")
    assert all("dog" in sentence and sentence.endswith("in the garden.") for sentence in sentences.split("\n"))


def test_a_path_is_never_opened_unless_it_is_an_upload(upload, private):
    inside = upload("pets.csv", "name\nRex\n").removesuffix("pets.csv")
    for path in (str(private), f"{inside}../../private.csv", inside):
        assert "Upload it again" in alert_of(shadowgnn.ask("Show everything.", [path]))
    assert "Definitions are YAML or JSON" in alert_of(shadowgnn.ask("How many loans?", None, str(private)))
    assert "not in this text" in (names := flat.find_names("北京", str(private), False)) and SECRET not in names
    assert "The glossary" in (ranking := kerm.rank("loans", "loans", str(private))) and SECRET not in ranking


@pytest.mark.parametrize(
    "definitions",
    [
        "definitions: {}",
        "computed:\n  pets.more: readfile('{}')",
        "computed:\n  pets.more: (SELECT content FROM read_text('{}'))",
        "examples:\n- question: Show more\n  query: SELECT * FROM read_csv('{}')",
        "examples:\n- question: Show more\n  query: SELECT * FROM '{}'",
        "examples:\n- question: Show more\n  query: ATTACH '{}' AS more",
    ],
)
def test_definitions_reach_no_other_file(upload, private, definitions):
    answer = shadowgnn.ask("Show more", [upload("pets.csv", "name\nRex\n")], "", definitions.format(private))
    assert alert_of(answer) and SECRET not in answer


def test_the_views_of_an_uploaded_database_reach_no_other_file(upload, private, tmp_path):
    import duckdb

    for connect, reading in {duckdb.connect: "* FROM read_text", sqlite3.connect: "readfile"}.items():
        with closing(connect(file := tmp_path / f"{connect.__module__}.db")) as connection:
            connection.execute("CREATE TABLE pets (name TEXT)")
            connection.execute(f"CREATE VIEW notes AS SELECT {reading}('{private}')")
        files = [upload(file.name, file.read_bytes())]
        assert text_of(shadowgnn.survey("Any", files, *NO_SETTINGS)[0], "details/summary/b") == "pets"
        assert SECRET not in shadowgnn.ask("Show the content of all notes.", files)


@given(st.text(st.characters(categories=("L", "N", "P", "S")) | st.sampled_from("=+-@',\" \t\n"), min_size=1))
@example("=1+1")
@example("\t@SUM(A1)")
@example("#N/A")
def test_a_saved_text_stays_text(text):
    [[cell, number, long_number]] = load_workbook(BytesIO(as_workbook([[text, -1.5, 10**17 + 1]]))).active.rows
    assert (cell.value, cell.data_type, number.value, long_number.value) == (text, "s", -1.5, "100000000000000001")
    [[cell, number]] = csv.reader(StringIO(as_csv([[text, -1.5]]).decode("utf-8-sig"), newline=""))
    assert cell in (text, f"'{text}") and not cell.lstrip().startswith(tuple("=+-@")) and number == "-1.5"


def test_a_text_that_a_workbook_would_cut_is_offered_as_csv_only():
    [button] = table_downloads("rows", ["text"], [["a" * 40_000]])
    assert ElementTree.fromstring(button).get("download") == "rows.csv"
