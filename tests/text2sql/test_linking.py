"""Typos, cells and keys that a question or a schema only implies."""

import pytest

from latticework.tokenization.linking.cell_links import CellLinks
from latticework.tokenization.linking.links import Question
from tests.support.sql import database_of

ENGLISH = {"austria", "invoice", "facilities", "total", "for", "department", "from"}
OFFICE = """
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, department TEXT, country TEXT, contact TEXT, state TEXT);
    INSERT INTO invoices VALUES (1, 'Facilities', 'Australia', 'Red Fox', 'IN_PROGRESS'),
        (2, 'Facilities', 'Austin', 'Grey Heron', 'DONE'), (3, 'Legal', 'Australia', 'Grey Seal', 'DONE');
"""


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return database_of(OFFICE, tmp_path_factory.mktemp("office"))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("totl invoces for facilites", "total invoices for facilities"),
        ("Departmnet", "Department"),
        ("invoices from Austria", "invoices from Austria"),
        ("department 'Legl'", "department ' Legl '"),
    ],
)
def test_a_typo_is_read_as_the_word_of_the_database_but_a_real_word_is_not(office, text, read):
    assert " ".join(word.text for word in Question(text, office, english=ENGLISH).words) == read


def test_categories_and_partly_named_cells_can_be_pointed_at(office):
    links = CellLinks(Question("Is Heron's invoice in progress?", office))
    assert {cell.value for cell in links.matches} == {"Grey Heron", "IN_PROGRESS"}
    assert {"Legal", "DONE"} <= {cell.value for cell in links.cells}


def test_keys_are_found_by_roles_and_past_an_applications_prefix(tmp_path):
    script = """
        CREATE TABLE hr_staff (id INTEGER PRIMARY KEY, manager_id INT);
        CREATE TABLE shop_customer (id INTEGER PRIMARY KEY);
        CREATE TABLE shop_order (id INTEGER PRIMARY KEY, customer_id INT, approved_by INT, batch_id INT, owner_id INT,
            ref TEXT, replaces TEXT);
        INSERT INTO hr_staff VALUES (1, NULL), (2, 1), (3, 1);
        INSERT INTO shop_customer VALUES (1), (2), (3);
        INSERT INTO shop_order VALUES (1, 2, 3, 1, 1, 'A', NULL), (2, 2, 2, 2, 9, 'B', 'A'), (3, 3, 2, 2, 1, 'C', 'B'),
            (4, 3, 2, 3, 1, 'D', 'C');
    """
    keys = {(key.columns[0].name, key.tables[1].name) for key in database_of(script, tmp_path).schema.keys}
    assert keys == {
        ("manager_id", "hr_staff"),
        ("customer_id", "shop_customer"),
        ("approved_by", "hr_staff"),
        ("replaces", "shop_order"),
    }
