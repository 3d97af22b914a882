"""The page in a real browser. Set LATTICEWORK_SCREENSHOTS to a folder to get a picture after each test."""

import os
import re
import shutil
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.demo.test_drawings import HOSTILE
from tests.support.family import SHOP
from tests.support.processes import free_port, serving

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
expect = playwright.expect
PATIENCE = 120_000  # milliseconds, enough to fetch a backbone
expect.set_options(timeout=PATIENCE)

TABS = {"Names": "lattice-ner", "SQL": "text2sql", "Search": "passage-rerank", "Sentences": "tree-generation"}
LEGIBILITY = Path(__file__).with_name("legibility.js").read_text()


@pytest.fixture(scope="module")
def url():
    port = free_port()
    with serving([sys.executable, "-u", "-m", "latticework", "demo", "--port", str(port)], port) as url:
        yield url


@pytest.fixture(scope="module")
def shared_page(url):
    """Loading the page costs more than most tests, so they share it. Each sets the boxes that it depends on."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with visit(browser, url, permissions=["clipboard-read", "clipboard-write"]) as page:
            yield page
        browser.close()


@pytest.fixture
def page(shared_page, request):
    yield shared_page
    if folder := os.environ.get("LATTICEWORK_SCREENSHOTS"):
        shared_page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)


@contextmanager
def visit(browser, url, **options):
    """The page must open no dialog and ask no other host: such a request is recorded, and not sent."""
    foreign, dialogs = [], []
    with browser.new_page(reduced_motion="reduce", **options) as page:
        elsewhere = re.compile(f"^(?!{re.escape(url)})")
        page.route(elsewhere, lambda route: (foreign.append(route.request.url), route.abort()))
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        yield page
    assert (foreign, dialogs) == ([], [])


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    return page.locator(f"#{TABS[title]}")


def box(page, label):
    return page.get_by_role("textbox", name=re.compile(f"^{label}"))


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def upload(page, *files):
    with page.expect_file_chooser() as chooser:
        press(page, "Upload your own data")
    chooser.value.set_files(files)


def ask(page, question):
    box(page, "Question").fill(question)
    press(page, "Ask")


def saved(answer, label, folder):
    with answer.page.expect_download() as download:
        answer.get_by_role("link", name=label).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def check_first_impression(page):
    examples = {
        "Names": ("Chinese", "organisation (ORG)"),
        "SQL": ("English", "What it computes"),
        "Search": ("English", "how well the passage answers"),
        "Sentences": ("English", "root: main word"),
    }
    for title, (language, shown) in examples.items():
        expect(open_tab(page, title)).to_contain_text(shown)
        expect(page.get_by_role("heading", level=2)).to_contain_text(language)
        assert page.evaluate(LEGIBILITY) == []


def test_each_tab_opens_with_an_example_that_is_explained_and_legible(page):
    check_first_impression(page)


def test_so_it_does_on_a_phone_in_the_dark(page, url):
    with visit(page.context.browser, url, viewport={"width": 375, "height": 700}, color_scheme="dark") as phone:
        check_first_impression(phone)
        expect(phone.locator("body")).to_have_class(re.compile("dark"))


def test_the_example_database_shows_a_trend_and_takes_a_new_definition(page):
    answer = open_tab(page, "SQL")
    expect(answer.locator("circle")).to_have_count(24)
    box(page, "Your definitions").fill("computed:\n  loans.jumbo: principal > 15000")
    press(page, "Apply the definitions")
    expect(page.locator("#database .own")).to_have_text(["jumbo flag"])
    ask(page, "How many loans are jumbo?")
    expect(answer.locator("pre")).to_contain_text("principal > 15000")


def test_an_upload_is_described_and_asked_and_replaces_the_last(page, tmp_path):
    answer, overview = open_tab(page, "SQL"), page.locator("#database")
    (tmp_path / "sales.csv").write_text('day,amount\n01/02/2024,"1,200"\n03/04/2024,"3,400"\n')
    upload(page, tmp_path / "sales.csv")
    expect(overview.get_by_role("alert")).to_have_text(re.compile(r"^sales.csv: amount .* Choose the “Decimal mark”.$"))
    page.get_by_label("Point: 1,200.50").check()
    expect(overview.locator(".tag")).to_have_text(["day text", "amount number"])
    expect(overview.get_by_role("note")).to_contain_text("Choose the “Order in dates”.")
    page.get_by_label("Day first").check()
    expect(overview.locator(".tag")).to_have_text(["day date", "amount number"])
    ask(page, "What is the total amount?")
    expect(answer.locator("td")).to_have_text("4600")

    upload(page, SHOP)
    expect(overview).to_contain_text("orders.customer_id → customers.id")
    expect(overview).not_to_contain_text("sales")
    expect(answer.locator("pre")).to_contain_text(re.compile("customers|orders"))
    expect(box(page, "Question")).not_to_have_value("What is the total amount?")
    expect(page.get_by_label("Day first")).to_be_hidden()

    press(page, "Back to the example data")
    expect(answer.locator("pre")).to_contain_text("loans")


def test_all_rows_are_counted_and_saved_and_their_cells_stay_text(page, tmp_path):
    answer = open_tab(page, "SQL")
    names = [HOSTILE, "=1+1", "007", "小白", *(f"Rex {number}" for number in range(296))]
    (tmp_path / "pets.tsv").write_text("name\tage\n" + "".join(f"{name}\t3\n" for name in names), encoding="utf-8")
    upload(page, tmp_path / "pets.tsv")
    expect(answer.locator("pre")).to_contain_text("pets")
    ask(page, "Show the names of all pets.")
    expect(answer).to_contain_text("300 rows.")
    assert answer.locator("td").all_text_contents() == names
    [cells] = load_workbook(saved(answer, "Save for Excel", tmp_path)).active.iter_cols(min_row=2)
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]


def test_a_long_text_is_read_to_its_end(page):
    answer = open_tab(page, "Names")
    box(page, "Text").fill("今天的天气很好。" * 150 + "我在北京。")
    expect(answer).to_contain_text("all 1,205 were read")
    expect(answer.get_by_role("row").last).to_contain_text("北京place (LOC)")
    assert answer.bounding_box()["height"] < 1500


def test_personal_data_is_masked_and_copied(page):
    answer = open_tab(page, "Names")
    press(page, "A delivery note")
    expect(answer).to_contain_text("手机[PHONE]")
    assert "138 0013" not in answer.inner_html()
    press(page, "Copy")
    expect(answer.get_by_role("button")).to_have_text("Copied")
    assert "手机[PHONE]" in page.evaluate("navigator.clipboard.readText()")


def test_an_empty_glossary_gets_no_credit(page):
    answer = open_tab(page, "Search")
    expect(answer).to_contain_text("With the glossary")
    box(page, "Your glossary").fill("")
    press(page, "Apply the glossary")
    expect(answer).to_contain_text("Your glossary is empty.")
    expect(answer).not_to_contain_text("With the glossary")
    expect(answer.locator(".own")).to_have_count(0)


def test_sentences_are_text_that_stays_and_can_be_saved(page, tmp_path):
    answer = open_tab(page, "Sentences")
    box(page, "Keywords").fill(HOSTILE)
    box(page, "Template").fill("[nsubj] likes [dobj] .")
    press(page, "Write")
    expect(answer.locator(".text")).to_contain_text("likes")
    sentences = answer.locator(".text").inner_text().split("\n")
    assert len(sentences) > 1 and all(HOSTILE in sentence and "likes" in sentence for sentence in sentences)

    open_tab(page, "Names")
    open_tab(page, "Sentences")
    assert saved(answer, "Save as text", tmp_path).read_text("utf-8").splitlines() == sentences
    page.wait_for_timeout(1000)  # in which new sentences would come
    assert answer.locator(".text").inner_text().split("\n") == sentences


def test_a_sentence_is_rewritten_or_the_missing_parser_is_named(page):
    answer = open_tab(page, "Sentences")
    page.get_by_role("tab", name="From a sentence").click()
    press(page, "Rewrite")
    if find_spec("en_core_web_sm"):
        expect(answer.locator(".text")).to_have_text(re.compile(r"^(.* cancel .* order\.\s*)+$"))
    else:
        expect(answer.get_by_role("alert")).to_contain_text("To rewrite, the machine that serves this page needs spaCy")


def test_a_lexicon_acts_at_once_and_outlasts_a_reload(page):
    answer, entries = open_tab(page, "Names"), "赶来 org\n青禾书屋"
    press(page, "A shop opens")
    box(page, "Your lexicon").fill(entries)
    expect(answer).to_contain_text("In your lexicon, but not in this text: 青禾书屋.")
    open_tab(page, "Search")
    box(page, "Your glossary").fill("OOO, out of office")
    page.wait_for_function("localStorage['latticework.glossary']?.startsWith('OOO')")  # it is stored a moment later

    page.reload()
    expect(box(page, "Your lexicon")).to_have_value(entries)
    expect(answer).to_contain_text("not in this text: 青禾书屋.")
    expect(open_tab(page, "Search")).to_contain_text("not used here: OOO.")
