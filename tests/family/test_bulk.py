"""`--input` and `--output`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from latticework import FlatPipeline
from latticework_cli import answers
from tests.support.family import close_to

COMMAND = "lattice-ner", "--model", "tiny", "--input", "in.txt", "--output", "out.jsonl"
TEXTS = [f"北京{number}" for number in range(10)]


class Killed(BaseException):
    pass


@pytest.fixture
def asked(run, random_ner, monkeypatch):
    """Records the texts that reach the model. The first time that it sees 北京7, the command dies."""
    random_ner.save_pretrained("tiny")
    Path("in.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    asked, preprocess = [], FlatPipeline.preprocess

    def watched(pipe, request):
        asked.append(request["text"])
        if asked.count("北京7") == 1 and request["text"] == "北京7":
            raise Killed
        return preprocess(pipe, request)

    monkeypatch.setattr(FlatPipeline, "preprocess", watched)
    monkeypatch.setattr(answers, "LINES_AT_ONCE", 3)
    with pytest.raises(Killed):
        run(*COMMAND)
    return asked


def ids():
    return [json.loads(line)["id"] for line in Path("out.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_an_interrupted_run_goes_on_after_its_last_whole_line(run, asked, flags):
    assert ids() == [1, 2, 3, 4, 5, 6]
    Path("out.jsonl").write_bytes(Path("out.jsonl").read_bytes()[:-5])
    assert run(*COMMAND, *flags) == ("", None)
    assert (ids(), asked[8:]) == (list(range(1, 11)), TEXTS[5:])
    assert not list(Path().glob("*.unfinished"))


def test_a_changed_input_is_answered_from_its_start(run, asked):
    Path("in.txt").write_text("上海\n天津", encoding="utf-8")
    assert run(*COMMAND) == ("", None)
    assert (ids(), asked[8:]) == ([1, 2], ["上海", "天津"])


def test_resuming_refuses_the_answers_to_another_input(run, asked):
    Path("in.txt").write_text('{"id": "a", "text": "上海"}', encoding="utf-8")
    assert "another input" in run(*COMMAND, "--resume")[1]
    assert len(ids()) == 6


def test_a_changed_model_answers_from_the_start(run, asked, random_ner):
    random_ner.save_pretrained("tiny")
    assert run(*COMMAND) == ("", None)
    assert asked[8:] == TEXTS


def test_piped_lines_are_answered_whatever_other_keys_they_have(random_ner, tmp_path):
    random_ner.save_pretrained(tmp_path)
    command = [sys.executable, "-m", "latticework", "lattice-ner", "--model", tmp_path, "--json"]
    lines = '张伟在北京\n{"id": "b", "text": "上海", "url": "x"}\n'.encode()
    done = subprocess.run(command, input=lines, capture_output=True, check=True)
    expected = [{"id": 1, "result": random_ner("张伟在北京")}, {"id": "b", "result": random_ner("上海")}]
    assert list(map(json.loads, done.stdout.splitlines())) == close_to(expected)


def test_standard_input_is_never_taken_for_that_of_an_interrupted_run(run, asked, monkeypatch):
    monkeypatch.setattr(answers, "STDIN", Path("in.txt"))
    command = [word.replace("in.txt", "-") for word in COMMAND]
    asked.clear()
    with pytest.raises(Killed):
        run(*command)
    assert run(*command) == ("", None)
    assert asked[8:] == TEXTS
