"""`Predictor` alone, under `datasets.map` and on a local Ray cluster."""

import pickle

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset
from datasets.fingerprint import Hasher

from latticework import Predictor
from tests.support.family import ROOT, close_to
from tests.support.processes import run_python

TEXTS = ["", "", "", "", "张伟在北京", None, "重庆人和药店开业了", "李娜"]  # the first batches give no hint of a type
ON_RAY = """
import ray, ray._private.node
from latticework import Predictor
source, target, options = arguments
# Ray's API server would ask the clouds' metadata addresses where it runs, even with usage statistics off.
ray._private.node.Node.start_api_server = lambda *_, **__: None
ray.init("local", num_cpus=3, num_gpus=0, include_dashboard=False, object_store_memory=10**8)
rows = ray.data.read_parquet(source, override_num_blocks=4)
settings = {"fn_constructor_args": ["lattice-ner"], "fn_constructor_kwargs": options, "batch_size": 2}
rows.map_batches(Predictor, compute=ray.data.ActorPoolStrategy(size=2), **settings).write_parquet(target)
ray.shutdown()
print("null")
"""


@pytest.fixture(scope="module")
def options(random_ner, tmp_path_factory):
    random_ner.save_pretrained(folder := tmp_path_factory.mktemp("ner"))
    lexicon = str(ROOT / "examples/lexicon.tsv")
    return {"model": str(folder), "device": "cpu", "lexicon": lexicon, "columns": {"text": "body"}}


@pytest.fixture(scope="module")
def expected(random_ner, options):
    error = "A request needs a text, as a string, but got NoneType."
    results = [None if text is None else random_ner(text, options["lexicon"]) for text in TEXTS]
    assert any(results)
    return [
        {"n": n, "body": text, "result": result, "error": error if text is None else None}
        for n, (text, result) in enumerate(zip(TEXTS, results, strict=True))
    ]


def test_a_result_keeps_every_key_of_the_pipelines(case, tiny, tmp_path):
    tiny.save_pretrained(tmp_path)
    predictor = Predictor(case.task.member.config.task, model=str(tmp_path), device="cpu", **case.needs)
    text = case.requests[0]
    table = predictor(pa.table({tiny.keywords[0]: [text]}))
    assert table.to_pylist() == close_to([{tiny.keywords[0]: text, "result": tiny(text), "error": None}])


def test_a_redaction_is_a_column_too():
    table = Predictor("lattice-ner", redact=True, device="cpu")(pa.table({"text": ["请写信到a@b.cn"]}))
    assert table.to_pylist()[0]["result"]["text"] == "请写信到[EMAIL]"


@pytest.mark.parametrize("form", [dict, pa.table, pd.DataFrame])
def test_columns_come_back_with_results_and_errors(options, expected, form):
    found = Predictor("lattice-ner", **options)(form({"n": list(range(8)), "body": TEXTS}))
    assert pa.table(found).to_pylist() == close_to(expected)


def test_the_model_loads_late_and_is_not_pickled(options):
    predictor = Predictor("lattice-ner", **options)
    before = pickle.dumps(predictor)
    predictor({"body": ["北京"]})
    assert pickle.dumps(predictor) == before and len(before) < 5000
    broken = Predictor("lattice-ner", **options | {"lexicon": "absent.tsv"})
    with pytest.raises(FileNotFoundError):
        broken({"body": ["北京"]})


def test_a_missing_column_is_no_failure_of_a_row(options):
    with pytest.raises(ValueError, match="no column 'text' among id, body"):
        Predictor("lattice-ner", **options | {"columns": None})({"id": [1], "body": ["北京"]})


def test_a_changed_lexicon_is_not_answered_from_the_cache_of_datasets(tmp_path):
    (path := tmp_path / "names.txt").write_text("北京", encoding="utf-8")
    before = Hasher.hash(Predictor("lattice-ner", lexicon=path))
    assert Hasher.hash(Predictor("lattice-ner", lexicon=path)) == before
    path.write_text("北京\n上海", encoding="utf-8")
    assert Hasher.hash(Predictor("lattice-ner", lexicon=path)) != before


def test_datasets_maps_it_in_two_processes(options, expected):
    data = Dataset.from_dict({"n": range(8), "body": TEXTS})
    mapped = data.map(Predictor("lattice-ner", **options), batched=True, batch_size=2, num_proc=2)
    assert mapped.to_list() == close_to(expected)


def test_ray_data_maps_it_on_two_workers_from_parquet_to_parquet(options, expected, tmp_path):
    pq.write_table(pa.table({"n": range(8), "body": TEXTS}), tmp_path / "in.parquet")
    on_loopback_alone = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "RAY_USAGE_STATS_ENABLED": 0}
    patient = {"RAY_worker_register_timeout_seconds": 600, "RAY_worker_niceness": 0}  # a busy machine starves workers
    run_python(ON_RAY, tmp_path / "in.parquet", tmp_path / "out", options, **on_loopback_alone, **patient)
    assert len({pq.read_schema(path).remove_metadata() for path in (tmp_path / "out").iterdir()}) == 1
    assert pq.read_table(tmp_path / "out").sort_by("n").to_pylist() == close_to(expected)
