import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from transformers import pipeline

from latticework_cli.main import main
from tests.support.family import CASES, tiny_flat, with_defaults

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--whole-corpora", action="store_true", help="check every sentence where a sample is the default")


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def tiny(case):
    return with_defaults(case.build(), **case.needs)


@pytest.fixture(scope="session")
def random_ner():
    return tiny_flat()


@pytest.fixture(scope="session")
def ner():
    return pipeline("lattice-ner", device="cpu")


@pytest.fixture(scope="session")
def sql():
    return pipeline("text2sql", device="cpu")


@pytest.fixture(scope="session")
def rerank():
    return pipeline("passage-rerank", device="cpu")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in a scratch folder, and return its output and its error message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["latticework", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return capsys.readouterr().out, stop.value.code or None

    return run


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("LATTICEWORK_DATA")
    if not folder or not Path(folder, "ner").is_dir():
        pytest.skip("needs the corpora: set LATTICEWORK_DATA")
    return Path(folder)
