"""Every way of saving a model gives a checkpoint that loads, with or without the package, to equal output."""

import json
import shutil
from types import SimpleNamespace

import pytest
from family import close_to
from local_hub import local_hub
from processes import WITHOUT_PACKAGE, run_python
from safetensors.torch import load, save_file
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments, pipeline

PUSH = """
import latticework
from safetensors.torch import load, save_file
from transformers import pipeline
pipe = pipeline(model=arguments[0], device="cpu")
pipe.push_to_hub("me/whole")
pipe.model.push_to_hub("me/in.parts")
pipe.tokenizer.push_to_hub("me/in.parts")
print("null")
"""
LOAD = """
from safetensors.torch import load, save_file
from transformers import pipeline
task, sources, requests, needs, copy = arguments
outputs = {}
for name, source in sources.items():
    pipe = pipeline(task, model=source, trust_remote_code=True, device="cpu")
    assert all(type(part).__module__.startswith("transformers_modules") for part in (pipe, pipe.model, pipe.tokenizer))
    outputs[name] = pipe(requests, **needs)
    if name == "folder":
        pipe.save_pretrained(copy)
print(json.dumps(outputs))
"""


@pytest.fixture(scope="module")
def saved(case, tmp_path_factory):
    """A model after one step of a plain Trainer, as a Trainer checkpoint and as a folder."""
    root = tmp_path_factory.mktemp("saved")
    pipe = case.build()
    data = case.task.prepare(pipe, case.task.read(case.data))
    args = TrainingArguments(root, max_steps=1, remove_unused_columns=False, use_cpu=True, report_to="none")
    Trainer(pipe.model, args, data.collator, data.examples, processing_class=pipe.tokenizer).train()
    pipe.save_pretrained(root / "folder")
    return SimpleNamespace(
        folder=root / "folder", checkpoint=root / "checkpoint-1", outputs=pipe(case.requests, **case.needs)
    )


@pytest.fixture(scope="module")
def remote(case, saved, tmp_path_factory):
    """What an interpreter without the package makes of each kind of checkpoint."""
    root = tmp_path_factory.mktemp("remote")
    sources = {"folder": saved.folder, "trainer": saved.checkpoint, "pushed": "me/whole", "parts": "me/in.parts"}
    sources["saved again"] = root / "copy"
    with local_hub() as hub:
        environment = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "dummy", "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1"}
        run_python(PUSH, saved.folder, HF_HOME=root / "pusher", **environment)
        arguments = case.task.member.config.task, sources, case.requests, case.needs, root / "copy"
        outputs = run_python(WITHOUT_PACKAGE + LOAD, *arguments, cwd=root, HF_HOME=root / "loader", **environment)
    return SimpleNamespace(outputs=outputs, copy=root / "copy", repos=hub.repos)


@pytest.mark.parametrize("source", ["folder", "trainer", "pushed", "parts", "saved again"])
def test_loads_without_the_package_to_equal_output(saved, remote, source):
    assert any(saved.outputs)
    assert remote.outputs[source] == close_to(saved.outputs)


def test_remote_code_saves_itself_unchanged(saved, remote):
    def code(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.py")}

    assert code(remote.copy) == code(saved.folder) != {}


def test_a_push_holds_safetensors_and_no_local_path(saved, remote):
    files = remote.repos["me/whole"]
    assert "model.safetensors" in files
    assert not [name for name, content in files.items() if str(saved.folder.parent.parent).encode() in content]


@pytest.mark.parametrize("trust", [None, False, True])
def test_installed_code_wins(case, saved, trust, tmp_path):
    folder = shutil.copytree(saved.folder, tmp_path / "copy")
    for path in folder.glob("*.py"):
        path.write_text("raise SystemExit('the copy of the code ran')")
    member = case.task.member
    task = member.config.task if trust is False else None  # only then does transformers not read it from the config
    pipe = pipeline(task, model=str(folder), trust_remote_code=trust, device="cpu")
    assert (type(pipe), type(pipe.model), type(pipe.tokenizer)) == (member.pipeline, member.model, member.tokenizer)
    assert type(AutoModel.from_pretrained(folder, trust_remote_code=trust)) is member.model
    assert type(AutoTokenizer.from_pretrained(folder, trust_remote_code=trust)) is member.tokenizer
    assert pipe(case.requests, **case.needs) == close_to(saved.outputs)


def test_a_newer_format_is_refused(case, saved, tmp_path):
    config = shutil.copytree(saved.folder, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        case.task.member.load(config.parent)


def test_absent_weights_are_not_replaced_by_random_ones(case, saved, tmp_path):
    path = shutil.copytree(saved.folder, tmp_path / "copy") / "model.safetensors"
    save_file(dict(list(load(path.read_bytes()).items())[1:]), path)
    with pytest.raises(ValueError, match="lacks 1 of its weights"):
        case.task.member.load(path.parent)


@pytest.mark.parametrize("damage", ["removed", "cut off"])
def test_a_missing_or_damaged_file_is_an_error(case, saved, damage, tmp_path):
    tokenizer = case.task.member.tokenizer.from_pretrained(saved.folder)
    for name in ["model.safetensors", *(tokenizer.vocab_files_names[key] for key in tokenizer.structure_files())]:
        if damage == "removed" and name.startswith("user_"):
            continue  # a user may leave out their own entries
        path = shutil.copytree(saved.folder, tmp_path / name) / name
        path.unlink() if damage == "removed" else path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises((OSError, ValueError), match=r"damaged|lacks|no file named"):
            case.task.member.load(path.parent)(case.requests, **case.needs)
