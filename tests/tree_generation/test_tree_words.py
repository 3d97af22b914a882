"""Parts of speech, banned words, the best of several, and plain sentences. The weights are random here too."""

import random
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import BertConfig, BertForMaskedLM, GPT2Config, GPT2LMHeadModel, TokenizersBackend, pipeline, set_seed

from latticework.pipelines.generation.candidates import Candidate, ranked
from latticework.pipelines.generation.rescorer import Rescorer
from latticework.structures.tree.treebank import parse_conllu, to_conllu, to_text
from latticework.training.iterative_expansion_models import adapt_iterative_expansion
from tests.support.family import TREES, close_to, tiny_tree_model

SENTENCES = list(parse_conllu(TREES.read_text(encoding="utf-8").split("\n")))
SENTENCE = SENTENCES[1]
TEXT = to_text(SENTENCE)


@pytest.fixture(scope="module")
def grow():
    return tiny_tree_model(subwords=False)


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    """A spaCy model that looks the example sentences' trees up."""
    spacy = pytest.importorskip("spacy")

    @spacy.Language.component("example_trees")
    def look_up(document):
        [sentence] = [sentence for sentence in SENTENCES if to_text(sentence) == document.text]
        for token, word in zip(document, sentence, strict=True):
            token.head, token.dep_, token.pos_ = document[word.head - 1] if word.head else token, word.deprel, word.upos
        return document

    nlp, folder = spacy.blank("en"), tmp_path_factory.mktemp("parser")
    nlp.add_pipe("example_trees")
    nlp.to_disk(folder)
    return str(folder)


@pytest.fixture(scope="module")
def causal_model(grow, tmp_path_factory):
    words = {word: index for index, word in enumerate(["<s>", "<unk>", *grow.tokenizer.pieces])}
    backend = Tokenizer(models.WordLevel(words, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    folder = tmp_path_factory.mktemp("rescorer")
    TokenizersBackend(tokenizer_object=backend, bos_token="<s>").save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    GPT2LMHeadModel(GPT2Config(vocab_size=len(words), initializer_range=1.0, **sizes)).save_pretrained(folder)
    return folder


def texts(results):
    return [result["generated_text"] for result in results]


def forms(result):
    return [word["form"] for word in result["tree"]]


def test_a_keyword_gets_its_part_of_speech_or_the_request_fails(grow):
    options = {"seed": 0, "max_words": 4}
    [first] = grow(keywords=["dog"], **options)
    tag = first["tree"][forms(first).index("dog")]["upos"]
    for result in grow(keywords={"dog": tag.lower(), "tea": None}, num_return_sequences=5, **options):
        assert ("dog", tag) in [(word["form"], word["upos"]) for word in result["tree"]]
        assert "tea" in forms(result)
    only = grow("dog", keywords=["dog"])[0]["tree"][0]["upos"]
    with pytest.raises(ValueError, match="does not use 'dog' as"):
        grow("dog", keywords={"dog": "SYM" if only != "SYM" else "X"}, best_of=64)


@given(
    banned=st.lists(st.sampled_from(["THE", "dog", "a", ".", "likes", "do n't"]), max_size=4), seed=st.integers(0, 9)
)
def test_banned_words_never_appear_in_any_case(grow, banned, seed):
    for result in grow(ban_words=banned, num_return_sequences=4, max_words=5, seed=seed):
        assert not {form.lower() for form in forms(result)} & {word.lower() for word in banned}


def test_a_ban_covers_what_is_made_of_several_words_or_pieces(grow):
    options = {"num_return_sequences": 20, "seed": 0, "max_words": 2}
    usual = texts(grow("the [root]", **options))[0]
    assert usual not in texts(grow("the [root]", ban_words=[usual], **options))
    coining, options = tiny_tree_model(), options | {"max_words": 1}
    coined = next(text for text in texts(coining(**options)) if text not in coining.tokenizer.pieces)
    assert coined not in texts(coining(ban_words=coined, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keywords": {"dog": "animal"}}, "parts of speech are: ADJ"),
        ({"keywords": ["Dog"], "ban_words": ["dog"]}, "both asked for and banned"),
        ({"template": "[nsubj] likes [dobj]", "ban_words": "likes"}, "both asked for and banned"),
        ({"keep": ["dog"]}, "keep names words"),
        ({"tree": to_conllu(SENTENCE), "keep": ["cat"]}, "does not have it"),
        ({"template": "a", "rewrite": TEXT}, "either"),
        ({"rewrite": " "}, "one sentence, not 0"),
        ({"rewrite": to_conllu(SENTENCE), "keep": [word.form for word in SENTENCE]}, "nothing to rewrite"),
        ({"best_of": 0}, "best_of"),
        ({"num_rounds": 0}, "num_rounds"),
    ],
)
def test_a_faulty_request_says_why(grow, options, message):
    with pytest.raises(ValueError, match=message):
        grow(**options)


def test_banning_every_word_is_refused(grow):
    with pytest.raises(ValueError, match="no word to write"):
        grow(ban_words=grow.tokenizer.pieces[2 : -len(grow.tokenizer.tag_ids)])


def test_the_best_of_several_is_likelier_and_does_not_depend_on_the_batch(grow):
    options = {"num_return_sequences": 6, "seed": 0, "min_words": 4, "max_words": 4}
    single, best = grow(best_of=1, **options), grow(best_of=5, **options)
    gains = [chosen["log_prob"] - first["log_prob"] for first, chosen in zip(single, best, strict=True)]
    assert min(gains) > -1e-3 and max(gains) > 1
    assert grow(best_of=5, batch_size=3, **options | {"num_return_sequences": 2}) == close_to(best[:2])


def test_the_choice_favours_neither_brevity_nor_padding():
    def best(**rows):
        candidates = [Candidate(name, [], row) for name, row in rows.items()]
        return ranked(candidates, None)[0].growth

    keyword = -20.0
    assert best(short=[keyword, -5, -3], fluent=[keyword, -3, -2, -2, -3]) == "fluent"  # the sum says otherwise
    assert best(padded=[keyword, -2, -2, -3, -4, -4, -4], plain=[keyword, -2, -2, -3]) == "plain"  # as does the mean


def test_the_checkpoints_best_of_applies_when_words_are_given():
    grow = tiny_tree_model(subwords=False, default_best_of=4)
    options = {"num_return_sequences": 4, "seed": 0, "max_words": 4}
    assert grow(**options) == grow(best_of=1, **options)
    options["keywords"] = ["dog"]
    assert grow(**options) == grow(best_of=4, **options) != grow(best_of=1, **options)


def test_a_rescorer_gives_its_models_own_loss(causal_model):
    rescorer, lines = Rescorer.of(causal_model, torch.device("cpu")), ["the dog", TEXT, "dog"]
    for line, row in zip(lines, rescorer.token_log_probs(lines), strict=True):
        ids = torch.tensor([[0, *rescorer.tokenizer(line)["input_ids"]]])
        assert -np.mean(row) == pytest.approx(rescorer.model(ids, labels=ids).loss.item(), abs=1e-4)


def test_a_rescorer_chooses_by_name_or_as_a_pipeline(grow, causal_model):
    options = {"num_return_sequences": 5, "seed": 0, "max_words": 4, "best_of": 4}
    named = grow(rescorer=str(causal_model), **options)
    assert named == grow(rescorer=pipeline("text-generation", str(causal_model), device="cpu"), **options)
    assert texts(named) != texts(grow(**options))


def test_a_masked_model_is_no_rescorer(grow, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertForMaskedLM(BertConfig(vocab_size=8, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="must be a causal"):
        grow(rescorer=tmp_path)


def test_a_rewrite_keeps_the_tree_the_signs_and_the_named_words(grow, parser):
    for result in grow(rewrite=TEXT, keep=["DOG", "the garden"], parser=parser, num_return_sequences=3, seed=0):
        assert [(word["head"], word["deprel"]) for word in result["tree"]] == [word[2:4] for word in SENTENCE]
        assert result["generated_text"].endswith("the garden.") and result["generated_text"] != TEXT
        assert forms(result)[[word.form for word in SENTENCE].index("dog")] == "dog"


def test_a_rewrite_is_never_the_sentence_itself(grow):
    word = "1\t{}\t_\tX\t_\t_\t0\troot\t_\t_\n"
    usual = texts(grow(tree=word.format("x"), seed=0))[0]
    assert texts(grow(rewrite=word.format(usual), seed=0)) != [usual]


def test_plain_text_is_scored_as_its_tree_is(grow, parser):
    first = SENTENCES[0]
    assert grow.score(f"{to_text(first)}\n\n{TEXT}\n", parser) == grow.score(to_conllu(first) + to_conllu(SENTENCE))
    with pytest.raises(ValueError, match="ten columns"):
        grow.score("1\tdog\t_")


def test_a_parser_with_other_labels_is_refused(grow, tmp_path):
    nlp = pytest.importorskip("spacy").blank("en")
    nlp.add_pipe("parser").add_label("obj")
    nlp.initialize()
    nlp.to_disk(tmp_path)
    with pytest.raises(ValueError, match="lacks labels that this model has"):
        grow.score(TEXT, str(tmp_path))


def test_without_the_parser_the_error_says_what_to_install(grow, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    for call in (lambda: grow(rewrite=TEXT, parser="absent"), lambda: grow.score(TEXT, "absent")):
        with pytest.raises(ImportError, match=r"latticework\[parse\].*spacy download absent"):
            call()


def test_one_round_fills_a_level_in_one_pass(grow):
    passes = []
    hook = grow.model.register_forward_hook(lambda _, __, output: passes.append(output.loss is None))
    results = grow(tree=to_conllu(SENTENCE), num_return_sequences=100, batch_size=100, num_rounds=1)
    hook.remove()
    assert sum(passes) == len(results[0]["levels"]) - 1 < len(SENTENCE)


def test_set_seed_makes_unseeded_calls_repeat(grow):
    def two_calls():
        set_seed(7)
        return [texts(grow(num_return_sequences=3, max_words=4)) for _ in range(2)]

    first, second = two_calls()
    assert first != second
    assert two_calls() == [first, second]


def test_forked_workers_draw_other_sentences(grow):
    def in_worker(python_seed):
        set_seed(7)
        random.seed(python_seed)  # a fork copies NumPy's state, and seeds Python's anew
        return texts(grow(num_return_sequences=3, max_words=4))

    assert in_worker(1) != in_worker(2)


def test_a_small_treebank_keeps_the_known_words(grow):
    adapted = adapt_iterative_expansion(grow, SENTENCES[:1])
    assert adapted.tokenizer.usage.lexicon.keys() == grow.tokenizer.usage.lexicon.keys()


def test_a_name_in_lower_case_is_read_as_the_name():
    tokenizer = tiny_tree_model(whole_words=["Paris", "NBA", "Bill", "bill"], folds_case=True).tokenizer
    assert [tokenizer.spell(form) for form in ("paris", "nba")] == [tokenizer.spell(form) for form in ("Paris", "NBA")]
    assert tokenizer.spell("bill") != tokenizer.spell("Bill")
