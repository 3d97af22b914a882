"""Faults that other devices and set-ups would show, emulated on the CPU."""

import pickle
import shutil
import subprocess

import pytest
import torch
from torch import nn
from transformers import Trainer, TrainingArguments

from latticework.modeling.layers.int8 import is_supported
from latticework.training.kerm_pretraining import KermPretrainingTask
from latticework.training.loop.muon import Muon
from latticework.training.run import run_training
from tests.support.family import (
    CASES,
    ENTITIES,
    GLOSSARY,
    PASSAGES,
    ROOT,
    close_to,
    tiny_flat,
    tiny_kerm,
)
from tests.support.processes import run_python


class OnMps(torch.Tensor):
    """Like a tensor on Apple silicon, it takes part in nothing of float64 until it has been moved to the CPU."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        touched = [value for value in (*args, result) if isinstance(value, torch.Tensor)]
        with torch._C.DisableTorchFunctionSubclass():
            if any(tensor.dtype == torch.float64 for tensor in touched):
                raise TypeError("Cannot convert a MPS Tensor to float64")
            is_moved = function is torch.Tensor.to and args[1:] == (torch.device("cpu"),)
            return result.as_subclass(torch.Tensor) if is_moved or function is torch.Tensor.cpu else result


def test_no_tensor_of_the_device_meets_float64(case):
    pipe = case.build()
    expected = pipe(case.requests[0], **case.needs)
    for module in pipe.model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, nn.Parameter(weight.detach().as_subclass(OnMps)))
    assert pipe(case.requests[0], **case.needs) == close_to(expected)


class SplitByRow(nn.Module):
    """Does what DataParallel does with two GPUs."""

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, **inputs):
        self.module._replicate_for_data_parallel()
        halves = [{name: x.chunk(2)[n] if torch.is_tensor(x) else x for name, x in inputs.items()} for n in range(2)]
        return {"loss": torch.stack([self.module(**half).loss.sum() for half in halves])}


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(TrainingArguments, "n_gpu", 2)
    monkeypatch.setattr(nn, "DataParallel", SplitByRow)


def test_data_parallel_gives_the_loss_of_one_device_or_names_the_launcher(case, two_gpus, tmp_path):
    pipe = case.build()
    examples = list(case.task.prepare(pipe, case.task.read(case.data)).examples)[:4]
    args = TrainingArguments(tmp_path, per_device_eval_batch_size=2, remove_unused_columns=False, use_cpu=True)
    trainer = Trainer(pipe.model, args, pipe.collator())
    if case.name in ("passage-rerank", "tree-generation"):
        with pytest.raises(ValueError, match="torchrun"):
            trainer.evaluate(examples)
    else:
        expected = pipe.model.eval()(**pipe.collator()(examples)).loss.item()
        assert trainer.evaluate(examples)["eval_loss"] == pytest.approx(expected, rel=1e-4)


def test_our_trainer_gives_data_parallel_nothing_that_it_cannot_split(two_gpus, tmp_path):
    task = CASES[0].task
    data = task.read(ENTITIES)
    run_training(task, tiny_flat, data, data, tmp_path, max_steps=1, per_device_train_batch_size=2, use_cpu=True)
    assert not torch.equal(task.member.load(tmp_path).model.classifier.weight, tiny_flat().model.classifier.weight)


def test_the_command_starts_a_process_for_each_gpu(tmp_path):
    code = """
import sys, torch
from latticework_cli.main import main
torch.cuda.device_count = lambda: 2
sys.argv = ["latticework", *arguments]
try:
    main()
except SystemExit as stop:
    print(json.dumps(stop.code))
"""
    tiny_flat().save_pretrained(tmp_path / "start")
    train = "train", "lattice-ner", "--train", ENTITIES, "--from", tmp_path / "start", "--output", tmp_path / "out"
    assert run_python(code, *train, "--set", "max_steps=1") == 0
    assert len(list((tmp_path / "out/checkpoint-1").glob("rng_state_*"))) == 2


def test_under_a_launcher_a_pipeline_goes_to_the_device_that_it_is_given(monkeypatch):
    pipe = tiny_flat()
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    moved = type(pipe)(pipe.model, pipe.tokenizer, device="meta")
    assert moved.device.type == moved.model.device.type == "meta"


def test_muon_skips_an_overflow_and_unscales_other_gradients():
    def trained(factors, is_scaled):
        torch.manual_seed(0)
        layer = nn.Linear(4, 4)
        groups = [{"params": [layer.weight], "orthogonal": True}, {"params": [layer.bias], "orthogonal": False}]
        optimizer = Muon(groups, lr=0.1, fused=True)
        scaler = torch.amp.GradScaler("cpu", backoff_factor=0.01, enabled=is_scaled)
        for factor in factors:
            optimizer.zero_grad()
            scaler.scale(factor * layer(torch.eye(4)).pow(2).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
        return layer.state_dict()

    torch.testing.assert_close(trained([1, torch.inf, -2], True), trained([1, -2], False), atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", [CASES[0], CASES[3]], ids=lambda case: case.name)
def test_attention_never_needs_a_gradient_for_its_mask_alone(case, monkeypatch):
    attention, needs = nn.functional.scaled_dot_product_attention, []

    def watched(queries, keys, values, mask):
        needs.append((mask.requires_grad, queries.requires_grad or keys.requires_grad or values.requires_grad))
        return attention(queries, keys, values, mask)

    monkeypatch.setattr(nn.functional, "scaled_dot_product_attention", watched)
    pipe = case.build()
    for name, weight in pipe.model.named_parameters():
        weight.requires_grad_(name.startswith(("gates.", "positions.")))
    prepared = case.task.prepare(pipe, case.task.read(case.data))
    pipe.model(**prepared.collator(list(prepared.examples))).loss.backward()
    assert set(needs) == {(True, True)}


@pytest.mark.skipif(not is_supported(torch.device("cpu")), reason="needs an x86 CPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_fast_reranker_takes_bfloat16_and_can_be_pickled(dtype):
    rerank = tiny_kerm()
    pairs = [("Who approves a PO?", passage) for passage in PASSAGES]
    exact = rerank.predict(pairs, knowledge=GLOSSARY)
    rerank.model.to(dtype)
    fast = rerank.predict(pairs, knowledge=GLOSSARY, fast=True)
    assert exact != fast == pytest.approx(exact, abs=0.2)
    assert pickle.loads(pickle.dumps(rerank)).predict(pairs, knowledge=GLOSSARY, fast=True) == fast


def test_training_data_can_be_sent_to_spawned_workers(case):
    prepared = case.task.prepare(case.build(), case.task.read(case.data))
    copy = pickle.loads(pickle.dumps(prepared))
    assert copy.collator(list(copy.examples)[:2]).keys() >= {"input_ids", "labels"}


def test_pretraining_data_can_be_sent_to_spawned_workers(tmp_path):
    (tmp_path / "text.txt").write_text(" ".join(PASSAGES))
    task = KermPretrainingTask()
    copy = pickle.loads(pickle.dumps(task.prepare(tiny_kerm(), task.read(tmp_path / "text.txt"))))
    assert "masked_word_ids" in copy.collator(list(copy.examples))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_clone_with_autocrlf_keeps_the_scripts_runnable(tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-c", "core.autocrlf=true", *arguments], cwd=tmp_path, check=True, capture_output=True)

    for name in (".gitattributes", "scripts/run"):
        shutil.copy(ROOT / name, tmp_path)
    git("init")
    git("add", ".")
    (tmp_path / "run").unlink()
    git("checkout", "run")
    assert b"\r" not in (tmp_path / "run").read_bytes()
