"""The ONNX backend gives the results of torch. Its graphs come from `torch.export`, so that is tested with it."""

import logging
import pickle
import sys

import onnxruntime
import pytest
import torch
from peft import LoraConfig, get_peft_model

from latticework.corpora.ner import read_ner
from latticework.pipelines import onnx_graphs
from latticework.pipelines.backends import Runtime
from tests.support.family import ENTITIES, close_to, tiny_tree_model, with_defaults

STATES = torch.linspace(-1, 1, 3 * 64).view(3, 64)


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assets")
    with pytest.MonkeyPatch.context() as patch:
        cached_assets_path = onnx_graphs.cached_assets_path
        patch.setattr(onnx_graphs, "cached_assets_path", lambda *names: cached_assets_path(*names, assets_dir=folder))
        patch.setattr(logging.getLogger("torch.__trace"), "propagate", True)  # else pytest has torch log each step
        yield folder


def refuse(*_):
    raise AssertionError("This was not to be called.")


def left_logits(pipe, **runtime):
    """The smallest part of any model, which is the quickest to export."""
    with pipe.inference():
        return pipe.network(Runtime(**runtime))["left"](states=STATES)[0]


def test_the_results_are_those_of_torch_with_any_structure(case, tiny):
    requests = [*case.requests, {tiny.keywords[0]: case.requests[0], **case.keywords}]
    expected, exported = tiny(requests), with_defaults(tiny, **case.needs, backend="onnx")
    assert exported(requests) == close_to(expected)
    with tiny.model.register_forward_hook(refuse):
        assert [exported(request) for request in requests] == close_to(expected)
        assert tiny(requests[0], backend="onnx") == close_to(expected[0])


def test_graphs_are_kept_on_disk_and_follow_the_weights(monkeypatch):
    grow = tiny_tree_model()
    before = left_logits(grow, backend="onnx")
    with torch.no_grad():
        grow.model.expansions.left.head.bias.add_(1)
    torch.testing.assert_close(left_logits(grow, backend="onnx"), before + 1)

    monkeypatch.setattr(onnx_graphs, "export_graph", refuse)
    torch.testing.assert_close(left_logits(pickle.loads(pickle.dumps(grow)), backend="onnx"), before + 1)
    torch.testing.assert_close(left_logits(tiny_tree_model(), backend="onnx"), before)


def test_an_adapter_that_is_switched_off_leaves_no_trace():
    grow = tiny_tree_model()
    plain = left_logits(grow)
    model = get_peft_model(grow.model, LoraConfig(target_modules=["left.head"], init_lora_weights=False))
    adapted = left_logits(grow, backend="onnx")
    torch.testing.assert_close(adapted, left_logits(grow))
    assert not adapted.allclose(plain)
    with model.disable_adapter():
        torch.testing.assert_close(left_logits(grow, backend="onnx"), plain)


def test_the_process_is_left_as_it_was(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    left_logits(tiny_tree_model(), backend="onnx", fast=True)
    assert (logging.root.handlers, logging.root.manager.disable) == ([], logging.NOTSET)
    assert sys.float_info.min / 2 > 0


def test_the_shipped_ner_is_exported_in_8_bits_and_finds_the_same_names(run, ner, tmp_path):
    assert run("export", "lattice-ner", "--output", "graphs", "--int8") == ("graphs/tags.onnx\n", None)
    texts = list(read_ner(ENTITIES)["text"])
    batch = ner.tokenizer(texts, return_tensors="pt")
    session = onnxruntime.InferenceSession(tmp_path / "graphs/tags.onnx")
    [logits] = session.run(None, {name: ids.numpy() for name, ids in batch.items()})
    exact, rough = (
        scores[batch["attention_mask"].bool()] for scores in (ner.model(**batch).logits, torch.tensor(logits))
    )
    assert 0.001 < (exact - rough).abs().max() < 2
    assert (exact.argmax(dim=-1) == rough.argmax(dim=-1)).float().mean() > 0.98

    text = "张伟今天上午到北京参加会议，明天下午再去上海看望李娜。"
    found, quickly = ner(text), ner(text, backend="onnx", fast=True)
    assert [entity["word"] for entity in quickly] == [entity["word"] for entity in found]
    assert ner(["", "啊"], backend="onnx", fast=True) == [[], []]
    assert run("lattice-ner", text, "--backend", "onnx", "--fast")[0].count("  PER  ") == 2


def test_what_the_backend_cannot_do_is_named(monkeypatch):
    grow = tiny_tree_model()
    with pytest.raises(ValueError, match="backend must be 'torch' or 'onnx', not 'tvm'"):
        with_defaults(grow, backend="tvm")
    with pytest.raises(TypeError, match="fast"):
        grow(fast="yes")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"latticework\[onnx\]"):
        with_defaults(grow, backend="onnx")
    assert grow(seed=0, max_words=5, fast=True) == grow(seed=0, max_words=5)
    grow.model.bfloat16()
    with pytest.raises(ValueError, match="runs float32 on the CPU"):
        grow(backend="onnx")


def test_a_fast_reading_never_cuts_an_entry(ner):
    text, lexicon = (
        "我们全家人昨天晚上一起去电影院看了你好，李焕英这部非常感人的国产喜剧电影。",
        {"你好，李焕英": "WORK"},
    )
    assert ner(text, lexicon, fast=True) == ner(text, lexicon)


def test_a_column_named_backend_is_the_callers_own(random_ner):
    assert random_ner.request_of({"text": "北京", "backend": "eu-1"}) == {"text": "北京"}
