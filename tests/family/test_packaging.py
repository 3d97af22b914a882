import ast
import doctest
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest
from transformers import pipeline

from latticework.pipelines import flat, iterative_expansion, kerm, shadowgnn
from latticework.structures.graph import knowledge_graph
from latticework.structures.lexicon import lexicon
from tests.support.family import ROOT, SHOP, close_to
from tests.support.processes import run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MAY_IMPORT = {
    "configuration": set(),
    "tokenization": {"configuration"},
    "modeling": {"configuration"},
    "pipelines": {"configuration", "tokenization", "modeling"},
}
FROM_WHEEL = """
import sys
sys.path.insert(0, arguments[0])
import latticework
from transformers import pipeline
ner = pipeline("lattice-ner", device="cpu")
assert all(sys.modules[type(part).__module__].__file__.startswith(arguments[0]) for part in (ner, ner.model))
assert pipeline("text2sql", device="cpu")("How many pets?", arguments[2], min_score=0)["sql"]
assert not {"datasets", "evaluate", "sqlglot"} & set(sys.modules)
print(json.dumps(ner(arguments[1])))
"""


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    for path in (ROOT / folder).glob("*.py"):
        imports = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        own = {node.module.split(".")[1] for node in imports if node.module.startswith("latticework")}
        assert own <= {folder, "portable", *MAY_IMPORT[folder]}, path


def test_a_wheel_runs_offline_outside_the_checkout(ner, tmp_path):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "dist", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    [wheel] = (source / "dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = set(archive.namelist())
    modules = [
        *(ROOT / "src").rglob("*.py"),
        *(path for name in MAY_IMPORT for path in (ROOT / "src/latticework" / name).glob("*.py")),
    ]
    assert {path.relative_to(ROOT / "src").as_posix() for path in modules} <= packed

    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path / "empty"}
    assert wheel.stat().st_size < 100e6
    result = run_python(FROM_WHEEL, tmp_path / "site", "张伟在北京", SHOP, cwd=tmp_path, **offline)
    assert result == close_to(ner("张伟在北京"))


@pytest.mark.parametrize("module", [flat, lexicon, shadowgnn, kerm, knowledge_graph, iterative_expansion])
def test_docstring_examples(module):
    result = doctest.testmod(module, extraglobs={"pipeline": pipeline})
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "page", [str(page.relative_to(ROOT)) for page in PAGES if "```pycon" in page.read_text(encoding="utf-8")]
)
def test_examples_in_the_docs(page, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(examples, {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
