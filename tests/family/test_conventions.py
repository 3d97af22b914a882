"""The Auto classes, stock pipelines and stock keywords that a user of transformers reaches for."""

import subprocess
import sys

import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    DataCollatorForTokenClassification,
    pipeline,
)

from latticework.registry import FAMILY, LATTICE_NER, PASSAGE_RERANK
from tests.support.family import PASSAGES, SHOP, close_to, tiny_kerm, tiny_shadowgnn, tiny_tree_model

TEXTS = ["张伟李娜在北京大学见面", "美国总统访问了上海和日本", "今天下雨"]


@pytest.fixture(scope="module")
def stock_ner():
    return pipeline("token-classification", str(LATTICE_NER.shipped), aggregation_strategy="simple", device="cpu")


def spans(entities):
    return [(entity["start"], entity["end"], entity["entity_group"], entity["word"]) for entity in entities]


@pytest.mark.parametrize("batch_size", [1, 3])
def test_the_stock_pipeline_finds_the_entities_that_ours_does(ner, stock_ner, batch_size):
    assert list(map(spans, stock_ner(TEXTS, batch_size=batch_size))) == list(map(spans, ner(TEXTS))) != [[]] * 3


def test_the_stock_pipeline_takes_words_and_an_empty_text(stock_ner):
    [entities] = stock_ner(["张伟", "在", "北京"], is_split_into_words=True)
    assert spans(entities) == [(0, 2, "PER", "张伟"), (5, 7, "LOC", "北京")]
    assert stock_ner("") == []


def test_the_stock_recipe_of_words_and_bio_labels_gives_the_loss_that_our_collator_does(stock_ner, ner):
    model, tokenizer = stock_ner.model, stock_ner.tokenizer
    encoded = tokenizer(["北京市", "的", "张伟"], is_split_into_words=True)
    assert encoded.word_ids() == [0, 0, 0, 1, 2, 2]
    labels = [model.config.label2id[name] for name in ("B-LOC", "I-LOC", "I-LOC", "O", "B-PER", "I-PER")]
    batch = DataCollatorForTokenClassification(tokenizer)(
        [{**encoded, "labels": labels}, {**tokenizer("雨"), "labels": [-100]}]
    )
    output = model(**batch)
    entities = [{"start": 0, "end": 3, "label": "LOC"}, {"start": 4, "end": 6, "label": "PER"}]
    ours = model(**ner.collator()([{"text": "北京市的张伟", "entities": entities}]))
    assert output.loss.item() == pytest.approx(ours.loss.item(), abs=1e-4)
    torch.testing.assert_close(output.logits[0].exp().sum(dim=-1), torch.ones(6), atol=1e-3, rtol=0)
    with pytest.raises(TypeError, match="AutoModel"):
        pipeline("lattice-ner", model=model, tokenizer=tokenizer)


def test_the_reranker_is_a_sequence_classifier_with_one_score(tmp_path):
    (rerank := tiny_kerm()).save_pretrained(tmp_path)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path, num_labels=1)
    pairs = [["lunch", passage] for passage in PASSAGES[6:]]
    expected = torch.tensor(rerank.predict(pairs, expand=False))
    inputs = rerank.tokenizer(pairs, padding=True, truncation=True, max_length=512, return_tensors="pt")
    torch.testing.assert_close(model(**inputs).logits[:, 0], expected)
    [result] = pipeline("text-classification", str(tmp_path), device="cpu")(
        [{"text": "lunch", "text_pair": PASSAGES[6]}]
    )
    assert result == close_to({"label": "score", "score": expected[0].sigmoid().item()})


@pytest.mark.parametrize("labels", [{"id2label": {0: "O", 1: "B-DRUG", 2: "I-DRUG"}}, {"num_labels": 3}])
@pytest.mark.parametrize(
    ("auto_class", "member"),
    [
        (AutoModelForTokenClassification, LATTICE_NER),
        (AutoModel, LATTICE_NER),
        (AutoModelForSequenceClassification, PASSAGE_RERANK),
    ],
)
def test_other_labels_are_refused_with_the_way_to_get_them(auto_class, member, labels):
    with pytest.raises(ValueError, match="latticework train"):
        auto_class.from_pretrained(member.shipped, ignore_mismatched_sizes=True, **labels)


def test_flat_truncates_its_lattice_and_gives_offsets(random_ner):
    tokenizer, text = random_ner.tokenizer, "在北京大学 [PAD]😀\ud800"
    assert tokenizer(text, return_offsets_mapping=True)["offset_mapping"] == [(n, n + 1) for n in range(len(text))]
    assert tokenizer(text, truncation=True, max_length=4).data == tokenizer("在北京大").data
    assert tokenizer(text, truncation=False, max_length=4).data == tokenizer(text).data
    batch = tokenizer(
        [["北京", "大学"], ["雨"]], is_split_into_words=True, return_offsets_mapping=True, return_tensors="pt"
    )
    assert (batch.word_ids(0), batch.word_ids(1)) == ([0, 0, 1, 1], [0, None, None, None])
    assert batch["offset_mapping"][0].tolist() == [[0, 1], [1, 2], [0, 1], [1, 2]]


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize("truncation", [True, "only_second"])
def test_kerm_truncates_and_gives_offsets(kind, truncation):
    tokenizer, query, passage = tiny_kerm(kind).tokenizer, "a lunch", " ".join(PASSAGES)
    whole = tokenizer.backend_tokenizer.encode(query, passage)
    cut = tokenizer(query, passage, truncation=truncation, max_length=24, return_offsets_mapping=True)
    [ids], [offsets] = cut["input_ids"].tolist(), cut["offset_mapping"].tolist()
    assert 23 <= len(ids) <= 24
    assert ids == [*whole.ids[: len(ids) - 1], whole.ids[-1]]
    assert list(map(tuple, offsets[:-1])) == whole.offsets[: len(ids) - 1]
    assert tokenizer(passage, query, max_length=24)["input_ids"].shape[1] <= 24
    with pytest.raises(ValueError, match="does not fit"):
        tokenizer(passage, query, truncation="only_second", max_length=24)


def test_shadowgnn_truncates_and_gives_offsets():
    sql, question = tiny_shadowgnn(), "Which customers?"
    cut = sql.tokenizer(question, SHOP, "pt", truncation=True, max_length=9, return_offsets_mapping=True)
    assert [question[start:end] for start, end in cut.pop("offset_mapping")[0, :3]] == ["", "Which", "customers"]
    assert cut["input_ids"].tolist() == sql.tokenizer(question, SHOP)["input_ids"][:, :9].tolist()
    assert sql.model(**cut).usage.isfinite().all()


def test_the_tree_tokenizer_truncates_and_gives_offsets():
    cut = tiny_tree_model().tokenizer("zzzz", truncation=True, max_length=2, return_offsets_mapping=True)
    assert cut["offset_mapping"] == [(0, 1), (1, 2)]


def test_the_loading_keywords_work(case, tiny, tmp_path):
    tiny.save_pretrained(tmp_path / "saved")
    task, request = case.task.member.config.task, case.requests[0]
    options = {"local_files_only": True, "revision": "main", "token": False, "use_fast": True, "device_map": "cpu"}
    loaded = pipeline(task, str(tmp_path / "saved"), model_kwargs={"cache_dir": tmp_path}, **options, **case.needs)
    assert loaded(request) == close_to(tiny(request))
    assert pipeline(task, str(tmp_path / "saved"), dtype="bfloat16", device="cpu", **case.needs)(request) is not None
    with pytest.raises(TypeError, match="model_kwargs"):
        pipeline(task, str(tmp_path / "saved"), cache_dir=tmp_path)


def test_the_bare_pipelines_print_nothing(rerank):
    code = "import latticework, sys, transformers\nfor task in sys.argv[1:]: transformers.pipeline(task)"
    done = subprocess.run([sys.executable, "-c", code, *FAMILY], capture_output=True, text=True, check=True)
    assert done.stdout + done.stderr == ""
