"""What transformers' common model tests ask of every model, as far as it applies to these."""

import copy
import json

import pytest
import torch
from transformers import AutoConfig, AutoModel


@pytest.fixture(scope="module")
def batch(case, tiny):
    prepared = case.task.prepare(tiny, case.task.read(case.data))
    return dict(prepared.collator(list(prepared.examples)[:3]))


@pytest.fixture
def model(tiny):
    with torch.no_grad():
        yield tiny.model.eval()


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    tiny.save_pretrained(folder := tmp_path_factory.mktemp("saved"))
    return folder


def test_a_config_survives_json_and_takes_overrides(model, folder):
    config = AutoConfig.from_pretrained(folder)
    assert type(config).from_dict(json.loads(config.to_json_string())).to_diff_dict() == config.to_diff_dict()
    assert AutoConfig.from_pretrained(folder, output_hidden_states=True).output_hidden_states
    assert type(config)().model_type == model.config.model_type


@pytest.mark.parametrize("options", [{}, {"device_map": "cpu"}, {"attn_implementation": "eager"}], ids=str)
def test_loading_reports_no_stray_weight_and_gives_the_same_loss(model, batch, folder, options):
    loaded, report = AutoModel.from_pretrained(folder, output_loading_info=True, **options)
    assert not any(report.values()) and not loaded.training
    torch.testing.assert_close(loaded(**batch).loss, model(**batch).loss)


def test_the_same_input_gives_the_same_output_also_from_a_copy(model, batch):
    assert model(**batch).loss == model(**batch).loss == copy.deepcopy(model)(**batch).loss


def test_init_weights_reaches_every_weight_of_a_model_built_on_the_meta_device(model):
    with torch.device("meta"):
        empty = type(model)(copy.deepcopy(model.config))
    for weight in empty.to_empty(device="cpu").parameters():
        weight.fill_(torch.nan)
    empty.initialize_weights()
    assert [name for name, weight in empty.named_parameters() if weight.isnan().any()] == []


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_loads_and_comes_near(model, batch, folder, dtype):
    half = AutoModel.from_pretrained(folder, dtype=dtype)
    assert {weight.dtype for weight in half.parameters()} == {dtype}
    assert half(**batch).loss.item() == pytest.approx(model(**batch).loss.item(), rel=0.05)


def test_a_tuple_holds_what_the_named_output_does_with_the_loss_first(model, batch):
    named, plain = model(**batch), model(**batch, return_dict=False)
    assert type(plain) is tuple and plain[0] == named.loss
    torch.testing.assert_close(plain, tuple(named.values()))


def test_hidden_states_come_when_asked_for_by_the_call_or_the_config(model, batch, monkeypatch):
    plain, output = model(**batch), model(**batch, output_hidden_states=True)
    assert "hidden_states" not in plain
    torch.testing.assert_close(output.loss, plain.loss)
    sizes = getattr(model.config, "backbone_config", model.config)
    depth = getattr(sizes, "num_relation_layers", None) or sizes.num_hidden_layers
    assert len(output.hidden_states) == depth + 1
    [shape] = {states.shape for states in output.hidden_states}
    assert (shape[0], shape[2]) == (len(batch["input_ids"]), sizes.hidden_size)
    assert not torch.equal(output.hidden_states[-2], output.hidden_states[-1])
    monkeypatch.setattr(model.config, "output_hidden_states", True)
    torch.testing.assert_close(model(**batch).hidden_states, output.hidden_states)


def test_the_input_embeddings_are_those_that_the_main_input_indexes(model, batch):
    seen = []
    with model.get_input_embeddings().register_forward_hook(lambda _, ids, __: seen.append(ids[0].shape[0])):
        model(**batch)
    assert len(batch[model.main_input_name]) in seen


def test_what_is_not_offered_is_refused(model, batch):
    with pytest.raises(ValueError, match="output_attentions"):
        model(**batch, output_attentions=True)
    with pytest.raises(TypeError, match="colour"):
        model(**batch, colour=1)
    with pytest.raises(ValueError, match="checkpointing"):
        type(model)(copy.deepcopy(model.config)).gradient_checkpointing_enable()
