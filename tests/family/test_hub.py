"""Every way of saving a model gives a checkpoint that loads, with or without the package, to equal output."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import ModelCard
from safetensors.torch import load, save_file
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments, pipeline

from tests.family.test_exporter import OUTDATED, USERS_OWN
from tests.support.family import CASES, SHOP, close_to
from tests.support.local_hub import local_hub
from tests.support.processes import WITHOUT_PACKAGE, run_python

PAYLOADS = {  # for the handler of Inference Endpoints: one that it answers, and one that it refuses
    "lattice-ner": [
        {"inputs": ["重庆人和药店", "李娜"], "parameters": {"lexicon": {"人和药店": "ORG"}}},
        {"inputs": "李娜", "parameters": {"lexicon": "config.json"}},
    ],
    "text2sql": [
        {"inputs": "Who?", "parameters": {"ddl": "CREATE TABLE t (name TEXT)"}},
        {"inputs": [{"question": "Who?", "database": str(SHOP)}], "parameters": {}},
    ],
    "passage-rerank": [
        {"inputs": {"query": "PO", "passages": ["an order"]}, "parameters": {}},
        {"inputs": {"query": "PO", "passages": ["an order"], "knowledge": "config.json"}, "parameters": {}},
    ],
    "tree-generation": [
        {"inputs": "[nsubj] likes [dobj] .", "parameters": {"seed": 0, "max_words": 5}},
        {"inputs": None, "parameters": {"template": {"rescorer": "someone/model"}}},
    ],
}
PUSH = """
import latticework
from pathlib import Path
from latticework_cli.main import app
from transformers import pipeline
for name, folder in arguments[0].items():
    app(["push", folder, f"me/{name}"], standalone_mode=False)
    app(["push", folder, f"me/{name}-bare", "--no-own-entries"], standalone_mode=False)
    pipe = pipeline(model=folder, device="cpu")
    pipe.save_pretrained(copy := Path(folder).with_name("described"))
    (copy / "README.md").write_text("Described here.\\n")
    app(["push", str(copy), f"me/{name}.described"], standalone_mode=False)
    pipe.tokenizer.push_to_hub(f"me/{name}.parts")
    pipe.model.push_to_hub(f"me/{name}.parts", max_shard_size="40KB")
    pipe.model.save_pretrained(copy, push_to_hub=True, repo_id=f"me/{name}.parts")
print("null")
"""
LOAD = """
import re, runpy
from contextlib import chdir
from huggingface_hub import ModelCard, snapshot_download
from transformers import Trainer, TrainingArguments, pipeline
def try_handler(handler, payload):
    try:
        return handler(payload)
    except ValueError as error:
        return str(error)
STOCK_TASKS = {
    "lattice-ner": ("token-classification", "张伟在北京", {"aggregation_strategy": "simple", "ignore_labels": []}),
    "passage-rerank": ("text-classification", {"text": "PO", "text_pair": "an order"}, {}),
}
outputs = {}
for name, (task, sources, requests, needs, examples) in arguments[0].items():
    load = lambda source: pipeline(task, model=source, trust_remote_code=True, device="cpu")
    found = outputs[name] = {}
    for kind, source in sources.items():
        pipe = load(source)
        parts = pipe, pipe.model, pipe.tokenizer
        assert all(type(part).__module__.startswith("transformers_modules") for part in parts)
        found[kind] = pipe(requests, **needs)
        if kind == "folder":
            pipe.save_pretrained(sources["saved again"])
    if task in STOCK_TASKS:
        stock_task, request, options = STOCK_TASKS[task]
        stock = pipeline(stock_task, model=sources["folder"], trust_remote_code=True, device="cpu", **options)
        assert type(stock.model).__module__.startswith("transformers_modules") and stock(request)
    exec(re.search("```python(.*?)```", ModelCard.load(sources["pushed"]).text, re.DOTALL)[1], {})

    with chdir(snapshot_download(sources["pushed"], local_dir=f"{name}-clone")):
        handler = runpy.run_path("handler.py")["EndpointHandler"](path=".")
    found["endpoint"] = [try_handler(handler, payload) for payload in arguments[1][task]]

    pipe = load(sources["pushed"])
    args = TrainingArguments(f"{name}-run", max_steps=2, learning_rate=0.01, remove_unused_columns=False, use_cpu=True)
    Trainer(pipe.model, args, pipe.collator(), examples).train()
    found["tuned"] = pipe(requests, **needs)
    pipe.push_to_hub(f"you/{name}")
    found["tuned and pushed"] = load(f"you/{name}")(requests, **needs)
print(json.dumps(outputs))
"""


@pytest.fixture(scope="module")
def all_saved(tmp_path_factory):
    """Each model after one step of a plain Trainer, as a Trainer checkpoint and as a folder."""
    saved = {}
    for case in CASES:
        root, pipe = tmp_path_factory.mktemp("saved"), case.build()
        data = case.task.prepare(pipe, case.task.read(case.data))
        args = TrainingArguments(root, max_steps=1, remove_unused_columns=False, use_cpu=True, report_to="none")
        Trainer(pipe.model, args, data.collator, data.examples, processing_class=pipe.tokenizer).train()
        scores = {"before": {"f1": 12.5}, "after": {"f1": 87.5, "support": 9}}
        pipe.model.config.dev_scores = scores | {"weights": pipe.model.weights_digest()}
        pipe.save_pretrained(root / "folder")
        saved[case.name] = SimpleNamespace(
            folder=root / "folder",
            checkpoint=root / "checkpoint-1",
            outputs=pipe(case.requests, **case.needs),
            examples=list(data.examples)[:4],
        )
    return saved


@pytest.fixture(scope="module")
def all_remote(all_saved, tmp_path_factory):
    """What an interpreter without the package makes of each kind of checkpoint."""
    root, jobs = tmp_path_factory.mktemp("remote"), {}
    for case in CASES:
        saved, name = all_saved[case.name], case.name
        sources = {"folder": saved.folder, "trainer": saved.checkpoint, "pushed": f"me/{name}"}
        sources |= {"parts": f"me/{name}.parts", "saved again": root / name}
        jobs[name] = case.task.member.config.task, sources, case.requests, case.needs, saved.examples
    with local_hub() as hub:
        hub.repos["me/text2sql-bare"] = {"README.md": b"My own words.", "handler.py": b"# Mine"} | OUTDATED | USERS_OWN
        run_python(
            PUSH, {name: saved.folder for name, saved in all_saved.items()}, HF_HOME=root / "pusher", **hub.environment
        )
        outputs = run_python(
            WITHOUT_PACKAGE + LOAD, jobs, PAYLOADS, cwd=root, HF_HOME=root / "loader", **hub.environment
        )
    return SimpleNamespace(outputs=outputs, root=root, repos=hub.repos)


@pytest.fixture
def saved(case, all_saved):
    return all_saved[case.name]


@pytest.fixture
def remote(case, all_remote):
    return SimpleNamespace(
        outputs=all_remote.outputs[case.name], copy=all_remote.root / case.name, repos=all_remote.repos
    )


@pytest.mark.parametrize("source", ["folder", "trainer", "pushed", "parts", "saved again"])
def test_loads_without_the_package_to_equal_output(saved, remote, source):
    assert any(saved.outputs)
    assert remote.outputs[source] == close_to(saved.outputs)


def test_a_pushed_handler_answers_as_the_pipeline_does_and_opens_no_path(case, saved, remote):
    (payload, _), (answer, refusal) = PAYLOADS[case.task.member.config.task], remote.outputs["endpoint"]
    assert answer == close_to(case.task.member.load(saved.folder, "cpu")(payload["inputs"], **payload["parameters"]))
    assert re.match("This endpoint takes|Send the", refusal)
    mine, yours = (remote.repos[f"{who}/{case.name}"] for who in ("me", "you"))
    assert mine["handler.py"] == yours["handler.py"]
    assert b"\ntransformers>=5" in mine["requirements.txt"]


def test_remote_code_saves_itself_unchanged(saved, remote):
    def code(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.py")}

    assert code(remote.copy) == code(saved.folder) != {}


def test_a_model_is_fine_tuned_and_pushed_again_without_the_package(saved, remote):
    assert remote.outputs["tuned and pushed"] == close_to(remote.outputs["tuned"])
    assert remote.outputs["tuned"] != saved.outputs


@pytest.mark.parametrize("repo", ["me/{}", "me/{}.parts", "you/{}"])
def test_a_push_holds_safetensors_and_no_pickle_or_local_path(case, saved, remote, repo):
    files = remote.repos[repo.format(case.name)]
    assert [name for name in files if "safetensors" in name] == ["model.safetensors"]
    assert {Path(name).suffix for name in files} <= {".safetensors", ".json", ".py", ".md", ".gz", ".txt"}
    assert not [name for name, content in files.items() if str(saved.folder.parent.parent).encode() in content]


def test_the_card_has_scores_only_for_the_weights_that_earned_them(case, remote):
    mine, yours = (ModelCard(remote.repos[f"{who}/{case.name}"]["README.md"].decode()) for who in ("me", "you"))
    assert [(one.metric_type, one.metric_value) for one in mine.data.eval_results] == [("f1", 87.5)]
    assert "| f1 | 12.50 | 87.50 |" in mine.text
    assert case.task.member.config.task in yours.data.tags
    assert not yours.data.eval_results and "87.5" not in yours.text


@pytest.mark.parametrize(("name", "entry"), [("lattice-ner-bert", "人和药店"), ("passage-rerank", "paid time off")])
def test_a_push_names_ones_own_entries_or_leaves_them_out(all_remote, name, entry):
    whole, bare = (all_remote.repos[f"me/{name}{ending}"] for ending in ("", "-bare"))
    [own] = [file for file in whole if file.startswith("user_")]
    assert entry.encode() in whole[own] and own.encode() in whole["README.md"]
    assert json.loads(bare[own]) == [] and own.encode() not in bare["README.md"]


def test_every_save_writes_a_card_and_keeps_the_users(case, saved, remote, tmp_path):
    labels = {"lattice-ner": "ORG", "tree-generation": "nsubj"}.get(case.task.member.config.task)
    card = ModelCard.load(saved.folder / "README.md")
    assert card.data.license.startswith("cc-by") and card.data.language and card.data.pipeline_tag
    assert labels is None or (labels in card.data.labels and f"`{labels}`" in card.text)
    assert ModelCard.load(saved.checkpoint / "README.md").data.license == card.data.license
    assert ModelCard(remote.repos[f"you/{case.name}"]["README.md"].decode()).data.base_model == f"me/{case.name}"
    (tmp_path / "README.md").write_bytes(own := "Mes propres mots, écrits ailleurs.".encode("cp1252"))
    case.task.member.load(saved.folder, "cpu").save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_bytes() == own


def test_a_card_names_the_backbone_of_a_shipped_model(sql, rerank, tmp_path):
    for pipe, backbone in ((sql, "all-MiniLM-L6-v2"), (rerank, "ms-marco-MiniLM-L6-v2")):
        pipe.save_pretrained(tmp_path / backbone)
        assert ModelCard.load(tmp_path / backbone / "README.md").data.base_model.endswith(f"/{backbone}")


def test_a_card_that_somebody_wrote_is_kept(all_remote):
    assert all_remote.repos["me/text2sql-bare"]["README.md"] == b"My own words."
    assert all_remote.repos["me/text2sql-bare"]["handler.py"] == b"# Mine"
    assert all_remote.repos["me/text2sql.described"]["README.md"] == b"Described here.\n"


def test_a_push_deletes_an_earlier_export_and_nothing_of_the_users(all_remote):
    files = all_remote.repos["me/text2sql-bare"]
    assert not OUTDATED.keys() & files.keys()
    assert USERS_OWN.items() <= files.items()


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
        pipeline(model=str(path.parent))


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
