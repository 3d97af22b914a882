"""What the exporter writes, refuses and deletes."""

import sys

import pytest

from latticework import portable
from latticework.portable import HEADER, exported_files, write_code

OUTDATED = {
    "modeling_gone.py": HEADER.format("modeling_gone.py").encode(),
    "tokenization_workbooks.py": b'"""As the first release wrote it, without a header."""\n',
}
USERS_OWN = {
    "modeling_mine.py": HEADER.format("modeling_flat.py").encode(),  # a copy, to be edited
    "notes.py": "# café\n".encode("cp1252"),
    "model_best.safetensors": b"mine",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Point the exporter at a made-up package, and return a function that writes its modules."""

    def write(**sources):
        for name, source in sources.items():
            path = tmp_path / "made_up" / f"{name.replace('__', '/')}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            (path.parent / "__init__.py").touch()
            path.write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    monkeypatch.setattr(portable, "ROOT", "made_up")
    yield write
    for name in [name for name in sys.modules if name.startswith("made_up")]:
        del sys.modules[name]


def test_imports_are_rewritten_and_text_is_not(package):
    source = '"""\nfrom latticework.shown import Only\n"""\ndef f():\n    from latticework.a.b import (\n  x)\n'
    package(entry=source, a__b="x = 1\n")
    assert exported_files("entry") == {
        "entry.py": HEADER.format("entry.py") + source.replace("latticework.a.b", ".a_b"),
        "a_b.py": HEADER.format("a_b.py") + "x = 1\n",
    }


def test_two_modules_with_one_flat_name_are_refused_before_anything_is_written(package, tmp_path):
    package(entry="from latticework.a.b_c import x\nfrom latticework.a_b.c import y\n", a__b_c="", a_b__c="")
    with pytest.raises(ValueError, match=r"a\.b_c and a_b\.c would both become a_b_c\.py"):
        write_code("entry", tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    "line",
    [
        "import latticework",
        "import os, latticework.a.b as b",
        "from latticework import Lexicon",
        "from latticework_cli.main import main",
        "from latticework.a import b",
        "from . import a",
        "from ..a.b import x",
        "if True: from latticework.a.b import x",
    ],
)
def test_an_import_that_cannot_be_rewritten_is_refused(package, line):
    package(entry=f"import os\n{line}\n", a__b="x = 1\n")
    with pytest.raises(ValueError, match=r"entry, line 2|from a, which is a folder"):
        exported_files("entry")


def test_a_save_deletes_an_earlier_export_and_nothing_of_the_users(tmp_path):
    for name, content in (OUTDATED | USERS_OWN).items():
        (tmp_path / name).write_bytes(content)
    write_code("text2sql", tmp_path)
    write_code("lattice_ner", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == exported_files("lattice_ner").keys() | USERS_OWN.keys()
