import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from family import ENTITIES, ROOT, save_tiny_bert
from processes import run_python

from latticework.registry import LATTICE_NER
from latticework_cli.main import main

LEXICON = ROOT / "examples/lexicon.tsv"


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


def test_help_does_not_import_torch():
    code = """
import sys
from latticework_cli.main import app
app(["train", "--help"], standalone_mode=False)
print(json.dumps("torch" in sys.modules))
"""
    assert run_python(code) is False


def test_the_installed_command_prints_only_its_result(ner):
    command = [Path(sys.executable).with_name("latticework"), "lattice-ner", "重庆人和药店开业了", "--json"]
    done = subprocess.run([*command, "--device", "cpu", "--lexicon", LEXICON], capture_output=True, check=True)
    assert json.loads(done.stdout) == ner("重庆人和药店开业了", lexicon=LEXICON)
    assert done.stderr == b""


def test_the_table_shows_a_users_text_as_it_is(run):
    Path("words.tsv").write_text("[bold]药[/]\tDRUG\n", encoding="utf-8")
    output, error = run("lattice-ner", "吃[bold]药[/]", "--lexicon", "words.tsv", "--force")
    assert error is None
    assert output.splitlines()[1].split()[:3] == ["[bold]药[/]", "DRUG", "1:11"]


def test_a_file_of_requests_keeps_its_ids_and_survives_bad_lines(run, ner):
    lines = ["张伟在北京", '{"id": "b", "text": "上海\\ud800"}', "", '{"id": "c", "txt": "上海"}', '{"text": ', "李娜"]
    Path("in.txt").write_text("\n".join(lines), encoding="utf-8")
    _, error = run("lattice-ner", "--input", "in.txt", "--output", "out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [record["id"] for record in records] == [1, "b", "c", 5, 6]
    assert [record.get("result") for record in records] == [
        ner("张伟在北京"),
        ner("上海\ud800"),
        None,
        None,
        ner("李娜"),
    ]
    assert "txt" in records[2]["error"]
    assert "2 of 5 requests failed" in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lattice-ner"], "either a request"),
        (["lattice-ner", "字", "--lexicon", "absent.txt"], "no file absent.txt"),
        (["lattice-ner", "字", "--force"], "needs a --lexicon"),
        (["lattice-ner", "字", "--model", "./absent"], "not a checkpoint"),
        (["lattice-ner", "字", "--device", "abacus"], "abacus"),
        (["lattice-ner", "--input", "mine.txt", "--output", "./mine.txt"], "would overwrite"),
        (["evaluate", "lattice-ner", "--data", "mine.txt"], "mine.txt, line 1"),
        (["train", "lattice-ner", "--train", ENTITIES, "--output", "."], "not empty"),
        (["train", "lattice-ner", "--train", ENTITIES, "--output", "out", "--max-minutes", "0"], "more than 0"),
    ],
)
def test_a_mistake_gets_one_message(run, arguments, message):
    Path("mine.txt").write_text("我的", encoding="utf-8")
    output, error = run(*arguments)
    assert (output, message in error, "\n" in error) == ("", True, False)
    assert Path("mine.txt").read_text(encoding="utf-8") == "我的"


@pytest.mark.parametrize("start", [[], ["--from-scratch"], ["--from", "bert"]])
def test_train_then_evaluate_with_labels_of_ones_own(run, start):
    save_tiny_bert("bert")
    Path("mine.jsonl").write_text(ENTITIES.read_text(encoding="utf-8").replace("LOC", "PLACE"), encoding="utf-8")
    output, error = run("train", "lattice-ner", "--train", "mine.jsonl", "--output", "out", "--epochs", 1, *start)
    assert error is None
    assert "PLACE" in output
    assert (LATTICE_NER.load("out").model.encoder is not None) == ("bert" in start)

    output, error = run("evaluate", "lattice-ner", "--data", "mine.jsonl", "--model", "out", "--json")
    assert json.loads(output)["labels"]["PLACE"]["support"] == ENTITIES.read_text(encoding="utf-8").count("LOC")
