import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from datasets import concatenate_datasets

from latticework import KnowledgeGraph
from latticework.registry import LATTICE_NER
from latticework_cli.tasks import make_task
from tests.support.family import (
    ENTITIES,
    GLOSSARY,
    JUDGMENTS,
    PASSAGES,
    QUESTIONS,
    ROOT,
    SHOP,
    TREES,
    save_tiny_bert,
    tiny_flat,
    tiny_kerm,
    tiny_shadowgnn,
    tiny_tree_model,
)
from tests.support.processes import run_python

LEXICON = ROOT / "examples/lexicon.tsv"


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


def test_types_patterns_and_redaction(run):
    text = "张伟的so-12，电话13800138000"
    assert run("lattice-ner", text, "--redact") == ("[PER]的so-12，电话[PHONE]\n", None)
    options = ["--pattern", "ORDER=SO-[0-9]{1,3}", "--ignore-case", "--types", "ORDER,PHONE"]
    assert run("lattice-ner", text, "--redact", *options) == ("张伟的[ORDER]，电话[PHONE]\n", None)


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
        (["lattice-ner", "字", "--pattern", "SO-1"], "TYPE=REGEX"),
        (["lattice-ner", "字", "--types", "NAME"], "no type NAME"),
        (
            ["train", "lattice-ner", "--train", ENTITIES, "--output", "out", "--from-scratch", "--keep-labels"],
            "to keep",
        ),
        (["lattice-ner", "字", "--model", "./absent"], "not a checkpoint"),
        (["lattice-ner", "字", "--device", "abacus"], "abacus"),
        (["lattice-ner", "--input", "mine.txt", "--output", "./mine.txt"], "would overwrite"),
        (["evaluate", "lattice-ner", "--data", "mine.txt"], "mine.txt, line 1"),
        (["train", "lattice-ner", "--train", ENTITIES, "--output", "."], "not empty"),
        (["train", "lattice-ner", "--train", ENTITIES, "--output", "out", "--max-minutes", "0"], "more than 0"),
        (
            ["train", "lattice-ner", "--train", ENTITIES, "--output", "out", "--set", "weight_decy=0"],
            "mean weight_decay",
        ),
        (["train", "lattice-ner", "--train", ENTITIES, "--output", "out", "--set", "bf16=maybe"], "true or false"),
        (["lattice-ner", "字", "--lexicon", "postgresql://me:secret@host/db"], "me:***@host"),
        (["push", "absent", "me/mine"], "no folder absent"),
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


def test_text2sql_prints_the_query_and_its_rows(run):
    output, error = run("text2sql", "How many customers are in Lisbon?", "--database", SHOP, "--execute")
    assert error is None
    assert output.splitlines()[0] == "SELECT count(*) FROM customers WHERE city = 'Lisbon'"
    assert output.split()[-2:] == ["count(*)", "2"]


def test_passage_rerank_prints_the_ranking_with_its_paths(run):
    files = "--passages", ROOT / "examples/passages.txt", "--knowledge", GLOSSARY
    output, error = run("passage-rerank", "PO limit", *files, "--top-k", 1)
    assert error is None
    assert PASSAGES[1] in output.splitlines()[0]
    assert output.splitlines()[1].strip() == "PO -synonym_of-> purchase order"
    output, error = run("passage-rerank", "PTO limit", "--knowledge", GLOSSARY, "--expand-query")
    assert (output, error) == ("PTO limit paid time off\n", None)


@pytest.mark.parametrize(
    ("task", "build", "data", "options"),
    [
        ("text2sql", tiny_shadowgnn, QUESTIONS, ["--database", SHOP]),
        ("passage-rerank", tiny_kerm, JUDGMENTS, ["--knowledge", GLOSSARY]),
        ("tree-generation", tiny_tree_model, TREES, []),
    ],
)
def test_other_tasks_train_and_evaluate(run, task, build, data, options):
    build().save_pretrained("start")
    trained, error = run(
        "train", task, "--train", data, "--eval", data, "--from", "start", "--output", "out", "--epochs", 1, *options
    )
    assert error is None
    table, change = trained.split("\n\n")
    assert run("evaluate", task, "--data", data, "--model", "out", *options) == (f"{table}\n", None)
    scores = [
        json.loads(run("evaluate", task, "--data", data, "--model", m, "--json", *options)[0]) for m in ("start", "out")
    ]
    metric = make_task(task, is_training=False).metric
    assert "{:.2f} before, {:.2f} after".format(*(one[metric] for one in scores)) in change
    assert "--lexicon is not an option" in run("evaluate", task, "--data", data, "--lexicon", LEXICON)[1]


def test_tree_generation_prints_sentences_and_draws_their_trees(run):
    tiny_tree_model().save_pretrained("tiny")
    command = "tree-generation", "--model", "tiny", "--seed", 0, "--max-words", 5
    sentences = run(*command, "--keyword", "dog", "--keyword", "[b]", "-n", 3)[0].splitlines()
    assert [("dog" in text, "[b]" in text) for text in sentences] == [(True, True)] * 3
    _, root, dependent, *_ = run(*command, "the [root]", "--draw")[0].splitlines()
    assert (root.split()[1], dependent.split()[:3]) == ("root", ["└──", "the", "det"])
    assert run(*command, "cats", "--conllu")[0].startswith("# text = cats\n1\tcats\t")


def test_tree_generation_takes_words_to_tag_ban_and_keep(run):
    tiny_tree_model(subwords=False).save_pretrained("tiny")
    command = "tree-generation", "--model", "tiny", "--seed", 0
    assert run(*command, "--keyword", "km/h", "--max-words", 1) == ("km/h\n", None)
    assert "does not use 'dog' as SYM" in run(*command, "dog", "--keyword", "dog/SYM", "--best-of", 128)[1]
    assert "both asked for and banned" in run(*command, "--keyword", "dog/NOUN", "--ban-word", "dog")[1]
    tree = TREES.read_text(encoding="utf-8").split("\n\n")[1]
    assert run(*command, "--rewrite", tree, "--keep", "garden", "--num-rounds", 1)[0].endswith(" garden.\n")
    assert "[nsubj]" in run("tree-generation", "--help")[0]


def test_the_vocabulary_is_learnt_without_the_dev_part(run):
    last = "1\tЖук\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
    Path("trees.conllu").write_text(last.replace("Жук", "Щит") + TREES.read_text(encoding="utf-8") + last, "utf-8")
    tiny_tree_model().save_pretrained("start")
    options = "--train", "trees.conllu", "--from", "start", "--output", "out", "--epochs", 1
    assert run("train", "tree-generation", *options)[1] is None
    pieces = Path("out/tokenizer.json").read_text(encoding="utf-8")
    assert "Щ" in pieces and "Ж" not in pieces


def test_a_label_of_the_last_example_alone_is_still_learnt(run):
    entities = [[{"start": 0, "end": 2, "label": label}] for label in ("PER", "PER", "DRUG")]
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": "张伟来了", "entities": some}) for some in entities))
    tiny_flat().save_pretrained("start")
    assert (
        run("train", "lattice-ner", "--train", "a.jsonl", "--from", "start", "--output", "out", "--epochs", 1)[1]
        is None
    )
    assert LATTICE_NER.config.from_pretrained("out").entity_types == ["DRUG", "PER"]


def test_distill_graph_keeps_so_many_triples_for_each_head(run):
    assert run("distill-graph", GLOSSARY, "--output", "small.tsv", "--keep", 1)[1] is None
    assert [head for head, _, _ in KnowledgeGraph("small.tsv")] == ["PO", "PTO", "IT", "SLA"]
    assert "exists already" in run("distill-graph", GLOSSARY, "--output", "small.tsv")[1]


def test_distill_graph_writes_no_formula_and_loses_no_term(run):
    triples = [("=1+1", "@is", "-2"), ("'=x", "is", "'tis")]
    Path("graph.json").write_text(json.dumps(triples))
    assert run("distill-graph", "graph.json", "--output", "small.tsv")[1] is None
    assert Path("small.tsv").read_text().splitlines()[1:] == ["'=1+1\t'@is\t'-2", "''=x\tis\t'tis"]
    assert list(KnowledgeGraph("small.tsv")) == triples


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["lattice-ner", "张伟在北京"], "北京: LOC"),
        (["text2sql", "How many customers are in Lisbon?", "--database", SHOP], "customers.city: Lisbon"),
        (["passage-rerank", "PTO", "--passages", ROOT / "examples/passages.txt", "--knowledge", GLOSSARY], "synonym"),
        (["tree-generation", "--keyword", "<b>"], "&lt;b&gt;"),
    ],
)
def test_a_drawing_is_saved(run, arguments, shown):
    assert run(*arguments, "--save-drawing", "result.html")[1] is None
    assert shown in Path("result.html").read_text(encoding="utf-8")


def test_queries_of_several_files_are_all_scored():
    task = make_task("passage-rerank", is_training=True)
    data = task.read(JUDGMENTS)
    assert task.score(tiny_kerm(), concatenate_datasets([data, data]))["support"] == 2 * len(data)


def test_the_version_is_the_projects(run):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert run("--version") == (f"latticework {version}\n", None)
