"""The page in a real browser. Set LATTICEWORK_SCREENSHOTS to a folder to get a picture after each test."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.family.test_drawings import HOSTILE
from tests.support.family import SHOP
from tests.support.processes import free_port

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
expect = playwright.expect
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def url():
    port = free_port()
    command = [sys.executable, "-u", "-m", "latticework", "demo", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"http://127.0.0.1:{port}" in next(line for line in server.stdout if "http" in line)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser, url, request):
    """A fresh page. It must open no dialog and ask no other host: such a request is recorded, and not sent."""
    foreign, dialogs = [], []
    with browser.new_page() as page:
        page.route(lambda to: not to.startswith(url), lambda route: (foreign.append(route.request.url), route.abort()))
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        page.set_default_timeout(120_000)
        page.goto(url)
        yield page
        if folder := os.environ.get("LATTICEWORK_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
    assert (foreign, dialogs) == ([], [])


def open_tab(page, task):
    page.get_by_role("tab", name=task).click()
    return page.locator(f"#{task}")


def box(page, label):
    return page.get_by_role("textbox", name=re.compile(f"^{label}"))


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("lattice-ner", "人和药店: ORG"),
        ("text2sql", "Blindness"),
        ("passage-rerank", "▲"),
        ("tree-generation", "garden"),
    ],
)
def test_each_tab_opens_with_an_example_that_works(page, task, shown):
    expect(open_tab(page, task)).to_contain_text(shown)


def test_a_change_to_the_lexicon_shows_at_once(page):
    drawing = open_tab(page, "lattice-ner")
    box(page, "Lexicon").fill("赶来参加 EVENT")
    expect(drawing.get_by_text("赶来参加", exact=True)).to_have_count(1)  # in the lattice, as a hint may have any type
    page.get_by_label("Force the entries").check()
    expect(drawing).to_contain_text("赶来参加: EVENT")


def test_an_uploaded_database_is_asked_and_its_cells_stay_text(page, tmp_path):
    drawing, upload = open_tab(page, "text2sql"), page.locator("input[type=file]").first
    box(page, "Question").fill("How many customers are in Lisbon?")
    upload.set_input_files(SHOP)
    expect(drawing).to_contain_text("customers.city: Lisbon")
    expect(drawing.locator("td")).to_have_text("2")

    page.get_by_label("Clear").click()
    (tmp_path / "pets.csv").write_text(f"name\tage\n{HOSTILE}\t3\n小白\t5\n", encoding="utf-8")
    box(page, "Question").fill("Show the names of all pets.")
    upload.set_input_files(tmp_path / "pets.csv")
    expect(drawing.locator("td")).to_have_text([HOSTILE, "小白"])


def test_a_typed_path_is_only_text(page, tmp_path):
    (tmp_path / "glossary.tsv").write_text("PO\tpurchase order\n")
    drawing = open_tab(page, "passage-rerank")
    box(page, "Glossary").fill(str(tmp_path / "glossary.tsv"))
    page.get_by_role("button", name="Rank").click()
    expect(drawing.get_by_role("alert")).to_contain_text("The glossary, line 1")


def test_a_template_and_a_keyword_grow_into_a_tree(page):
    drawing = open_tab(page, "tree-generation")
    box(page, "Keywords").fill(HOSTILE)
    box(page, "Template").fill("[nsubj] likes [dobj] .")
    page.get_by_role("button", name="Grow").click()
    expect(drawing).to_contain_text(HOSTILE)
    expect(drawing).to_contain_text("[dobj]")
