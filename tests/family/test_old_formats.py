"""Each folder in `checkpoints/` was saved by a release, with that release's output. They are never made again."""

import json
from pathlib import Path

import pytest
from transformers import pipeline

from latticework.registry import FAMILY, member_of
from tests.support.family import ROOT, close_to

FOLDERS = sorted(Path(__file__).parents[1].glob("checkpoints/format-*/*"))


def without_added_keys(result, recorded):
    if isinstance(result, dict) and isinstance(recorded, dict):
        return {key: without_added_keys(result[key], recorded[key]) for key in result if key in recorded}
    if isinstance(result, list) and isinstance(recorded, list) and len(result) == len(recorded):
        return list(map(without_added_keys, result, recorded))
    return result


def test_every_format_of_every_model_has_a_sample():
    wanted = {(task, n) for task, member in FAMILY.items() for n in range(1, member.config.newest_format + 1)}
    assert {(member_of(one).config.task, int(one.parent.name.removeprefix("format-"))) for one in FOLDERS} == wanted


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_released_checkpoint_gives_its_recorded_output(folder, monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    expected = json.loads((folder / "expected.json").read_bytes())
    pipe = pipeline(model=str(folder), device="cpu")
    pipe.save_pretrained(tmp_path)
    for loaded in (pipe, member_of(tmp_path).load(tmp_path, "cpu")):
        results = loaded(expected["requests"], **expected["keywords"])
        assert without_added_keys(results, expected["results"]) == close_to(expected["results"])
