"""The shared training path."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset

from latticework.training.arguments import parse_arguments
from latticework.training.folders import checkpoint_to_resume
from latticework.training.loop import budget
from latticework.training.run import hold_out, run_training
from latticework.training.trainer import LatticeworkTrainer
from tests.support.family import CASES, idle_parameters


class Killed(BaseException):
    pass


@pytest.fixture
def steps(monkeypatch):
    """Records each step's learning rate. The clock shows one second a step, and step `kill_at` is fatal."""
    record = SimpleNamespace(rates=[], kill_at=None, other_seconds=0.0)
    training_step = LatticeworkTrainer.training_step

    def watched(trainer, *args):
        if len(record.rates) == record.kill_at:
            raise Killed
        record.rates.append(max(group["lr"] for group in trainer.optimizer.param_groups))
        return training_step(trainer, *args)

    monkeypatch.setattr(LatticeworkTrainer, "training_step", watched)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(record.rates) + record.other_seconds))
    return record


def train(case, output, **kwargs):
    data = case.task.read(case.data)
    return run_training(case.task, case.build, data, data, output, use_cpu=True, learning_rate=0.01, **kwargs)


def last_state(output):
    states = [json.loads(path.read_text()) for path in output.glob("checkpoint-*/trainer_state.json")]
    return max(states, key=lambda state: state["global_step"])


def test_every_parameter_has_a_gradient(case, tiny):
    assert idle_parameters(case.task, tiny, case.data) == []


def test_a_tiny_model_learns_its_data_and_the_output_loads(case, tmp_path, capsys):
    scores = train(case, tmp_path, num_train_epochs=120 if case.name == "text2sql" else 60)
    assert scores[case.task.metric] > case.learnt
    assert case.task.score(case.task.member.load(tmp_path), case.task.read(case.data)) == scores
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "100%" in captured.err


def test_the_best_checkpoint_is_kept_and_of_equals_the_later(tmp_path, monkeypatch):
    case, weights = CASES[0], []

    def score(pipeline, data):
        weights.append(next(pipeline.model.parameters()).clone())
        return {case.task.metric: int(len(weights) <= 3)}

    monkeypatch.setattr(case.task, "score", score)
    train(case, tmp_path, max_steps=20)
    saved = next(case.task.member.load(tmp_path, device="cpu").model.parameters())
    assert torch.equal(saved, weights[2].cpu())
    assert not torch.equal(weights[2], weights[-2])


def test_the_schedule_fits_the_time_budget(tmp_path, steps):
    train(CASES[0], tmp_path, max_minutes=1, num_train_epochs=1000)
    assert len(steps.rates) == 60
    assert 0 < steps.rates[0] < max(steps.rates) == pytest.approx(0.01, rel=0.02)
    assert steps.rates[5:] == sorted(steps.rates[5:], reverse=True)
    assert steps.rates[-1] < 0.0004


def test_slow_evaluation_does_not_eat_the_time_budget(tmp_path, steps, monkeypatch):
    def score(pipeline, data):
        steps.other_seconds += 8
        return {CASES[0].task.metric: 0}

    monkeypatch.setattr(CASES[0].task, "score", score)
    train(CASES[0], tmp_path, max_minutes=1, num_train_epochs=1000)
    assert len(steps.rates) >= 44


@pytest.mark.parametrize("limit", [{"max_steps": 30}, {"max_minutes": 0.5, "num_train_epochs": 1000}])
def test_a_killed_run_goes_on_from_its_last_whole_checkpoint(tmp_path, steps, limit):
    train(CASES[0], tmp_path / "whole", **limit)
    schedule, steps.rates, steps.kill_at = steps.rates, [], 17
    with pytest.raises(Killed):
        train(CASES[0], tmp_path / "killed", **limit)
    saved = last_state(tmp_path / "killed")["global_step"]
    half_written = shutil.copytree(tmp_path / f"killed/checkpoint-{saved}", tmp_path / "killed/checkpoint-99")
    (half_written / "trainer_state.json").write_text("{")

    steps.rates, steps.kill_at = [], None
    train(CASES[0], tmp_path / "killed", resume=True)
    assert 0 < saved <= 17
    assert steps.rates == pytest.approx(schedule[saved:])
    assert last_state(tmp_path / "killed")["global_step"] == 30


@pytest.mark.parametrize("limit", [{"max_steps": 5}, {"max_minutes": 0.1}])
def test_resuming_a_finished_run_changes_nothing(tmp_path, steps, limit):
    scores = train(CASES[0], tmp_path, **limit)
    weights = (tmp_path / "model.safetensors").read_bytes()
    assert train(CASES[0], tmp_path, resume=True, **limit) == scores
    assert (tmp_path / "model.safetensors").read_bytes() == weights


@pytest.mark.parametrize(("resume", "message"), [(False, "not empty"), (True, "nothing to resume")])
def test_a_folder_of_other_files_is_left_alone(tmp_path, resume, message):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(ValueError, match=message):
        train(CASES[0], tmp_path, resume=resume)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("size", "held"), [(2, 1), (25, 2), (1000, 100), (30000, 2000)])
def test_holding_out_loses_and_shares_nothing(size, held):
    rest, dev = hold_out(Dataset.from_dict({"n": range(size)}))
    assert len(dev) == held
    assert sorted(rest.to_dict()["n"] + dev.to_dict()["n"]) == list(range(size))


def test_a_checkpoint_with_a_cut_off_file_is_not_resumed(tmp_path):
    train(CASES[0], tmp_path, max_steps=20)
    earlier, last = sorted(tmp_path.glob("checkpoint-*"), key=lambda path: int(path.name.partition("-")[2]))
    (last / "optimizer.pt").write_bytes((last / "optimizer.pt").read_bytes()[:-100])
    assert checkpoint_to_resume(tmp_path, resume=True) == earlier


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gets_a_clear_error_and_the_run_goes_on_later(tmp_path, steps, monkeypatch):
    save = torch.save
    with monkeypatch.context() as full, pytest.raises(OSError, match=r"disk is full.*--resume"):
        full.setattr(torch, "save", lambda state, path: save(state, "/dev/full" if len(steps.rates) > 10 else path))
        train(CASES[0], tmp_path, max_steps=20)
    train(CASES[0], tmp_path, resume=True)
    assert len(steps.rates) < 25 and last_state(tmp_path)["global_step"] == 20


def test_a_users_schedule_replaces_ours(tmp_path, steps):
    settings = ["lr-scheduler-type=constant", "max_steps=30", "save_steps=7", "save_total_limit=99", "hub_token=hush"]
    train(CASES[0], tmp_path, **parse_arguments(settings))
    assert set(steps.rates) == {0.01}
    assert (tmp_path / "checkpoint-7").exists() and (tmp_path / "checkpoint-14").exists()
    assert not [path for path in tmp_path.rglob("*.*") if b"hush" in path.read_bytes()]


@pytest.mark.parametrize("setting", ["save_strategy=no", "eval_strategy=no", "eval_strategy=epoch"])
def test_evaluating_and_saving_can_be_set(tmp_path, setting):
    scores = train(CASES[0], tmp_path, num_train_epochs=2, **parse_arguments([setting]))
    assert CASES[0].task.score(CASES[0].task.member.load(tmp_path), CASES[0].task.read(CASES[0].data)) == scores
    assert any(tmp_path.glob("checkpoint-*")) == (setting != "save_strategy=no")
