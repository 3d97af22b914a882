"""Several processes, accumulation and mixed precision give what one plain process gives."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from latticework.registry import LATTICE_NER
from tests.support.family import ENTITIES, ROOT, close_to, tiny_flat
from tests.support.processes import free_port
from tests.support.same_weights import train_steadily


def start(launcher, *arguments, **options):
    return subprocess.Popen([Path(sys.executable).with_name(launcher), *map(str, arguments)], text=True, **options)


def accelerate(*arguments):
    config = "--config_file", ROOT / "examples/launch/two_cpus.yaml", "--main_process_port", free_port()
    process = start("accelerate", "launch", *config, "-m", "latticework", *arguments, stdout=subprocess.PIPE)
    output, _ = process.communicate(timeout=600)
    assert process.returncode == 0
    return output


def changes(case, folder):
    before, after = case.build().model.state_dict(), load_file(folder / "model.safetensors")
    return torch.cat([(after[name] - before[name]).flatten() for name in sorted(after)])


def distance(changed, expected):
    return float((changed - expected).norm() / expected.norm())


@pytest.fixture(scope="module")
def alone(case, tmp_path_factory):
    train_steadily(case, case.build(), folder := tmp_path_factory.mktemp("alone"), per_device_train_batch_size=4)
    return changes(case, folder)


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    """Two launchers with a process each, as on two machines."""
    folder = tmp_path_factory.mktemp("together")
    meeting = "--nnodes", 2, "--master_addr", "127.0.0.1", "--master_port", free_port()
    nodes = [
        start("torchrun", *meeting, "--node_rank", n, "-m", "tests.support.same_weights", folder) for n in range(2)
    ]
    assert [node.wait(timeout=600) for node in nodes] == [0, 0]
    return folder


def test_two_processes_reach_the_weights_of_one(case, alone, two_nodes):
    assert distance(changes(case, two_nodes / case.name), alone) < 1e-3


def test_accumulation_equals_the_large_batch(case, alone, tmp_path):
    train_steadily(case, case.build(), tmp_path, per_device_train_batch_size=1, gradient_accumulation_steps=4)
    assert distance(changes(case, tmp_path), alone) < 1e-3


def test_mixed_precision_comes_near(case, alone, tmp_path):
    train_steadily(case, case.build(), tmp_path, per_device_train_batch_size=4, bf16=True)
    assert 0 < distance(changes(case, tmp_path), alone) < 0.5


def test_the_command_trains_resumes_and_answers_under_accelerate(tmp_path):
    tiny_flat().save_pretrained(tmp_path / "start")
    train = "train", "lattice-ner", "--train", ENTITIES, "--from", tmp_path / "start", "--output", tmp_path / "out"
    assert accelerate(*train, "--batch-size", 4, "--epochs", 1).count("before") == 1
    assert accelerate(*train, "--resume", "--epochs", 2).count("before") == 1
    assert len(list((tmp_path / "out/checkpoint-6").glob("rng_state_*"))) == 2

    texts = [f"张伟{number}在北京" for number in range(601)]
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    accelerate(
        "lattice-ner", "--model", tmp_path / "out", "--input", tmp_path / "in.txt", "--output", tmp_path / "out.jsonl"
    )
    records = list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines()))
    results = LATTICE_NER.load(tmp_path / "out", "cpu")(texts)
    assert records == close_to([{"id": number, "result": one} for number, one in enumerate(results, start=1)])
