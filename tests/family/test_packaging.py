import ast
import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pytest
from transformers import pipeline
from typer.main import get_command

import latticework
from latticework.integrations import predictor
from latticework.pipelines import flat, iterative_expansion, kerm, shadowgnn
from latticework.registry import FAMILY
from latticework.serving.config import Config
from latticework.serving.service import Service
from latticework.structures.graph import knowledge_graph
from latticework.structures.lexicon import lexicon
from latticework_cli.main import app
from tests.support.environments import clean_environment
from tests.support.family import ROOT, SHOP, close_to
from tests.support.local_hub import backbone_repo, local_hub
from tests.support.processes import free_port, run_python, serving

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGE = ROOT / "src/latticework"
MODULES = [Path(folder, name) for folder, _, names in os.walk(ROOT / "src", followlinks=True) for name in names]
MODULES = [path for path in MODULES if path.suffix == ".py"]
FOLDERS = {path.parent for path in [*MODULES, *ROOT.glob("scripts/**/*.py"), *ROOT.glob("tests/**/*.py")]}
LAYERS = [  # each may import from those above it
    {"io", "text", "portable"},
    {"structures"},
    {"sql"},
    {"configuration"},
    {"hub"},
    {"modeling", "tokenization"},
    {"pipelines"},
]
RELEASED = {
    "latticework": "Database KnowledgeGraph Lexicon draw_entities draw_query draw_ranking draw_tree skip_bad_records",
    "latticework.lattice_ner": "Lexicon",
    "latticework.text2sql": "Database",
    "latticework.passage_rerank": "KnowledgeGraph",
    "latticework.metrics.modules": "Bleu RankingQuality SpanF1 SqlAccuracy",
    "latticework.training.flat": "FlatTask",
    "latticework.training.kerm_models": "new_kerm",
    "latticework.training.transe": "train_transe",
    "latticework.demo.app": "launch",
    "latticework_cli.main": "main",
}
STEMS = {
    "lattice_ner": "Flat",
    "text2sql": "ShadowGnn",
    "passage_rerank": "Kerm",
    "tree_generation": "IterativeExpansion",
}
FROM_WHEEL = """
import sys
sys.path.insert(0, arguments[0])
import latticework
from transformers import pipeline
ner = pipeline("lattice-ner", device="cpu")
assert all(sys.modules[type(part).__module__].__file__.startswith(arguments[0]) for part in (ner, ner.model))
assert pipeline("text2sql", device="cpu")("How many pets?", arguments[2], min_score=0)["sql"]
assert not {"datasets", "evaluate"} & set(sys.modules)
print(json.dumps(ner(arguments[1])))
"""


def test_imports_point_one_way():
    for depth, layer in enumerate(LAYERS):
        for part in layer:
            paths = [path for path in MODULES if path.with_suffix("").is_relative_to(PACKAGE / part)]
            assert paths
            for path in paths:
                imported = re.findall(r"^ *(?:from|import) latticework\.?(\w*)", path.read_text("utf-8"), re.MULTILINE)
                assert set(imported) <= {part}.union(*LAYERS[:depth]), path


def test_each_folder_is_small_and_says_in_one_line_what_it_holds():
    assert PACKAGE / "modeling/layers" in FOLDERS
    for folder in FOLDERS:
        assert len([path for path in folder.glob("*.py") if path.stem != "__init__"]) <= 18, folder
        docstring = ast.get_docstring(ast.parse((folder / "__init__.py").read_bytes()))
        assert docstring and "\n" not in docstring, folder


def test_the_released_paths_stay():
    for module, names in RELEASED.items():
        assert all(callable(getattr(import_module(module), name)) for name in names.split())
    assert set(RELEASED["latticework"].split()) <= set(latticework.__all__)
    for entry, stem in STEMS.items():
        for name in (stem + role for role in ("Config", "Model", "Tokenizer", "Collator", "Pipeline")):
            assert name in latticework.__all__
            assert getattr(latticework, name) is getattr(import_module(f"latticework.{entry}"), name)
    assert all(os.access(ROOT / "scripts" / name, os.X_OK) for name in ("run", "test", "benchmark"))


def test_the_modules_and_files_that_docs_and_cards_name_exist():
    text = "\n".join(path.read_text("utf-8") for path in [*PAGES, *PACKAGE.glob("checkpoints/*/README.md")])
    modules = re.findall(r"(?:-m |from `?)((?:scripts|latticework)\.[a-z_\d.]+\w)", text)
    files = re.findall(r"[` ]((?:\w+/)+\w+\.py)`", text)
    assert modules and all(map(find_spec, set(modules) - {"latticework.folder.module"}))
    assert files and [file for file in files if not any((top / file).exists() for top in (ROOT, PACKAGE))] == []


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "dist", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path_factory.mktemp("wheel") / "source", symlinks=True, ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    [wheel] = (source / "dist").glob("*.whl")
    return wheel


def test_a_wheel_runs_offline_outside_the_checkout(wheel, ner, tmp_path):
    with ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = set(archive.namelist())
    assert {path.relative_to(ROOT / "src").as_posix() for path in MODULES} <= packed

    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path / "empty"}
    assert wheel.stat().st_size < 100e6
    result = run_python(FROM_WHEEL, tmp_path / "site", "张伟在北京", SHOP, cwd=tmp_path, **offline)
    assert result == close_to(ner("张伟在北京"))


def test_the_space_of_the_manual_runs_in_a_clean_environment(wheel, tmp_path):
    """It has no checkout, no cache and only the `demo` extra. It listens on loopback, unlike a real Space."""
    from gradio_client import Client, handle_file

    [space] = blocks(ROOT / "docs/demo.md", "python")
    (tmp_path / "app.py").write_text(space.replace('"0.0.0.0"', '"127.0.0.1"'))
    python = clean_environment(tmp_path / "venv", wheel, extra="demo")
    assert subprocess.run([python, "-I", "-c", "import pytest"], capture_output=True).returncode
    port = free_port()
    settings = dict.fromkeys(["HOME", "TMPDIR", "PATH"], str(tmp_path))
    settings |= {"GRADIO_SERVER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    with (
        local_hub() as hub,
        serving([python, "-Iu", "app.py"], port, cwd=tmp_path, env=settings | hub.environment) as url,
    ):
        client = Client(url, analytics_enabled=False, verbose=False, token=False, httpx_kwargs={"timeout": 300})
        assert "place (LOC)" in client.predict("我在北京", "", False, api_name="/lattice_ner")
        assert "SELECT" in client.predict("How many customers are there?", [handle_file(SHOP)], api_name="/text2sql")
        assert "garden" in client.predict("garden", "", api_name="/tree_generation")

        rank = partial(client.predict, "PO", "A purchase order.", "PO, purchase order", api_name="/passage_rerank")
        name, hub.repos[name] = backbone_repo()
        hub.is_closed = True
        assert re.search(f'role="alert">[^<]*needs the backbone {name}', rank())
        hub.is_closed = False
        assert "With the glossary" in rank()


@pytest.mark.parametrize("module", [flat, predictor, lexicon, shadowgnn, kerm, knowledge_graph, iterative_expansion])
def test_docstring_examples(module):
    result = doctest.testmod(module, extraglobs={"pipeline": pipeline})
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "page", [str(page.relative_to(ROOT)) for page in PAGES if "```pycon" in page.read_text(encoding="utf-8")]
)
def test_examples_in_the_docs(page, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    examples = "\n".join(blocks(ROOT / page, "pycon"))
    test = doctest.DocTestParser().get_doctest(examples, {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert (result.failed, result.attempted > 0) == (0, True)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_commands_in_the_docs(page, run, tmp_path):
    """Those that serve, push or export have tests of their own, so here they are only parsed. Training is cut short."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[0] not in ("latticework", "scripts/run"):
            continue
        if words[1] in ("demo", "serve", "push", "export") or "--rewrite" in words or "--backend" in words:
            get_command(app).commands[words[1]].make_context(words[1], words[2:])
        else:
            assert run(*words[1:], *["--set", "max_steps=1"] * (words[1] == "train"))[1] is None, words


@pytest.mark.parametrize("card", sorted(PACKAGE.glob("checkpoints/*/README.md")), ids=lambda card: card.parent.name)
def test_the_snippet_of_a_shipped_card_runs(card, monkeypatch):
    monkeypatch.chdir(ROOT)
    [snippet] = blocks(card, "python")
    *steps, call = ast.parse(snippet).body
    exec(ast.unparse(steps), names := {})
    assert eval(ast.unparse(call), names)


def test_the_servers_config_in_the_docs_is_the_example(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    assert blocks(ROOT / "docs/deploying.md", "yaml") == [Path("serve.yaml").read_text(encoding="utf-8")]
    assert set(Service(Config.read("serve.yaml")).batchers) == set(FAMILY)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
