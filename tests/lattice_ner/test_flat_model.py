import pytest
import torch
from huggingface_hub.errors import StrictDataclassError
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModel

from latticework import FlatCollator, FlatConfig
from latticework.corpora.ner import read_ner
from latticework.training.flat_models import adapt_flat
from tests.support.family import ENTITIES, NO_DROPOUT, save_tiny_bert, tiny_flat

VARIANTS = [
    {},
    {"update_words": True},
    {"update_words": True, "mark_words": False, "max_distance": None},
    {"residual": False, "num_hidden_layers": 1},
]


def logits(ner, texts, **kwargs):
    return ner.model.eval()(**ner.tokenizer(texts, return_tensors="pt", **kwargs)).logits


@pytest.mark.parametrize("settings", VARIANTS)
def test_padding_changes_nothing(settings):
    ner = tiny_flat(**settings)
    texts = ["重庆人和药店", "好", "北京大学的世界和平研究在北京"]
    for text, padded in zip(texts, logits(ner, texts), strict=True):
        torch.testing.assert_close(padded[: len(text)], logits(ner, text)[0], atol=1e-5, rtol=0)


@pytest.mark.parametrize("settings", VARIANTS)
def test_the_words_matter_but_not_their_order(settings):
    ner = tiny_flat(**settings)
    inputs = ner.tokenizer("北京大学在北京", return_tensors="pt")
    flipped = {key: value.flip(1) if key.startswith("word_") else value for key, value in inputs.items()}
    wordless = {key: value[:, :0] if key.startswith("word_") else value for key, value in inputs.items()}
    expected = logits(ner, "北京大学在北京")
    torch.testing.assert_close(ner.model(**flipped).logits, expected, atol=1e-5, rtol=0)
    assert not torch.allclose(ner.model(**wordless).logits, expected, atol=1e-3)


@pytest.mark.parametrize("settings", VARIANTS)
def test_no_tensor_has_two_span_axes_and_a_width_axis(settings):
    ner = tiny_flat(**settings)
    batch = FlatCollator(ner.tokenizer)([{"text": "北京大学在重庆的药店" * 20, "entities": []}])
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    with Watch():
        ner.model(**batch).loss.backward()
    spans = batch["input_ids"].size(1) + batch["word_ids"].size(1)
    assert (
        max(sizes) <= 3 * ner.model.config.num_attention_heads * spans**2 < ner.model.config.hidden_size * 200 * spans
    )


def test_micro_batches_add_up_to_the_whole_batch():
    ner = tiny_flat(**NO_DROPOUT)
    collate, examples = FlatCollator(ner.tokenizer), read_ner(ENTITIES).to_list()
    count = sum(len(example["text"]) for example in examples)
    parts = [ner.model(**collate(part), num_items_in_batch=count).loss for part in (examples[:3], examples[3:])]
    torch.testing.assert_close(sum(parts), ner.model(**collate(examples)).loss)


def test_the_loss_of_a_partial_labelling_sums_over_its_completions():
    ner = tiny_flat(**NO_DROPOUT)

    def probability(entities, **fields):
        entities = [{"start": start, "end": end, "label": label} for start, end, label in [(0, 1, "PER"), *entities]]
        batch = ner.collator()([{"text": "李北京", "entities": entities, **fields}])
        return (-ner.model(**batch, num_items_in_batch=1).loss).exp().item()

    completions = [[], [(1, 2, "LOC")], [(2, 3, "LOC")], [(1, 2, "LOC"), (2, 3, "LOC")], [(1, 3, "LOC")]]
    assert probability([], unmarked=["LOC"]) == pytest.approx(sum(map(probability, completions)), rel=1e-4)


def test_the_first_convention_is_the_default():
    ner = tiny_flat(num_conventions=2)
    inputs = ner.tokenizer(["北京大学"] * 2, return_tensors="pt")
    first, second = ner.model.eval()(**inputs, convention_ids=torch.tensor([0, 1])).logits
    torch.testing.assert_close(first, logits(ner, "北京大学")[0])
    assert not torch.allclose(first, second, atol=1e-3)


def test_a_backbone_keeps_its_pretrained_weights_and_is_aligned_by_character(tmp_path):
    ner = tiny_flat(save_tiny_bert(tmp_path))
    pretrained = AutoModel.from_pretrained(tmp_path).state_dict()
    assert all(torch.equal(weight, pretrained[name]) for name, weight in ner.model.encoder.state_dict().items())
    assert ner.tokenizer("Tim Cook在北京")["encoder_positions"] == [1, 1, 1, 0, 2, 2, 3, 3, 4, 5, 6]


@pytest.mark.parametrize("labels", [["LOC", "ORG", "PER"], ["PER", "DRUG"], ["DRUG"]])
def test_adapting_keeps_what_the_model_knows(random_ner, labels):
    adapted = adapt_flat(random_ner, ["阿莫西林"], labels)
    assert adapted.model.config.entity_types == labels
    assert "莫" in adapted.tokenizer.get_vocab()
    before, after = (logits(ner, "北京的阿莫西林", lexicon=["西林"])[0].T for ner in (random_ner, adapted))
    for tag, scores in zip(adapted.model.config.tags, after, strict=True):
        if "DRUG" not in tag:
            torch.testing.assert_close(scores, before[random_ner.model.config.tags.index(tag)])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"hidden_size": 30}, r"\(30\).*\(8\)"), ({"max_distance": 0}, "max_distance"), ({"entity_types": []}, "labels")],
)
def test_a_bad_config_names_its_fault(settings, message):
    with pytest.raises(StrictDataclassError, match=message):
        FlatConfig(**settings)


@pytest.mark.parametrize(
    ("entities", "message"),
    [([(0, 2, "CITY")], "CITY"), ([(0, 9, "LOC")], "0:9"), ([(0, 2, "LOC"), (0, 4, "ORG")], "overlaps")],
)
def test_the_collator_refuses_what_tags_cannot_express(random_ner, entities, message):
    entities = [dict(zip(["start", "end", "label"], entity, strict=True)) for entity in entities]
    with pytest.raises(ValueError, match=message):
        FlatCollator(random_ner.tokenizer)([{"text": "北京大学", "entities": entities}])
