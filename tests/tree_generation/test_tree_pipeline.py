"""Controls hold whatever the weights, so these tests use random ones."""

import json
import re
from dataclasses import replace

import conllu
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from latticework.pipelines.generation.draws import NucleusSampler
from latticework.structures.tree.treebank import parse_conllu
from latticework.training.iterative_expansion import IterativeExpansionTask
from latticework.training.iterative_expansion_models import adapt_iterative_expansion
from tests.support.family import ROOT, TREES, close_to, idle_parameters, loss_left, tiny_tree_model
from tests.support.processes import run_python
from tests.tree_generation.test_trees import AWKWARD, has_crossing

TREE = TREES.read_text(encoding="utf-8").split("\n\n")[1]
LABELS = st.lists(st.sampled_from(["relcl", "amod", "det", "prep", "neg"]), max_size=2, unique=True)
TEMPLATES = {
    "": ".*",
    "[nsubj] likes [dobj].": r".+ likes .+ \.",
    r"[nsubj] [root] \[x\]": r".+ \S+ \[x\]",
    "the dog": "the dog",
}


@pytest.fixture(scope="module", params=[True, False], ids=["binary", "plain"])
def grow(request):
    return tiny_tree_model(binary=request.param)


@given(
    template=st.sampled_from(list(TEMPLATES)),
    keywords=st.lists(st.sampled_from(["dog", "Zürich", "10 000", "[UNK]", "gardens"]), max_size=3, unique=True),
    require=LABELS,
    ban=LABELS,
    min_words=st.integers(1, 7),
    spare=st.integers(0, 3),
    temperature=st.sampled_from([0, 1, 1000]),
)
def test_controls_hold_together_or_are_refused(grow, template, keywords, require, ban, min_words, spare, temperature):
    controls = {
        "keywords": keywords,
        "require": require,
        "ban": ban,
        "min_words": min_words,
        "max_words": min_words + spare,
    }
    try:
        results = grow(template, 2, seed=1, temperature=temperature, **controls)
    except ValueError as error:
        if set(require) & set(ban):
            assert "both required and banned" in str(error)
        elif template == "the dog":  # it cannot grow, and its one arc has a label that is not banned
            if "no room" in str(error):
                assert set(keywords) - {"dog"} or set(require) - {grow(template, ban=ban)[0]["tree"][0]["deprel"]}
            else:
                assert "allows 2 to 2" in str(error) and not min_words <= 2 <= min_words + spare
        else:
            fixed, free = {"": (0, 1)}.get(template, (2, 2) if "likes" in template else (1, 2))
            least = fixed + max(free + len(require), len(keywords))
            assert f"allows {least} to" in str(error) and least > min_words + spare
        return
    for result in results:
        [sentence] = parse_conllu(result["conllu"].split("\n"))
        forms, labels = [word.form for word in sentence], {word.deprel for word in sentence}
        assert [dict(t)["head"] for t in conllu.parse(result["conllu"])[0]] == [word["head"] for word in result["tree"]]
        assert not has_crossing(sentence)
        assert re.fullmatch(TEMPLATES[template], " ".join(forms))
        assert set(keywords) <= set(forms) and all(keyword in result["generated_text"] for keyword in keywords)
        assert set(require) <= labels and not set(ban) & labels
        assert min_words <= len(forms) <= min_words + spare
        assert (result["levels"][0], result["levels"][-1]) == (["[root]"], forms)


def test_a_templates_placeholders_hang_from_its_words(grow):
    for result in grow("[nsubj] likes [dobj] .", 10, seed=0, max_words=9):
        [root] = [word for word in result["tree"] if word["head"] == 0]
        assert root["form"] == "likes"
        assert [word["deprel"] for word in result["tree"] if word["head"] == root["id"]] == ["nsubj", "dobj", "punct"]


def test_a_tree_is_refilled(grow):
    for result in grow(tree=TREE, keywords=["Zürich"], num_return_sequences=3, seed=0):
        assert [(w["head"], w["deprel"]) for w in result["tree"]] == [
            (t["head"], t["deprel"]) for t in conllu.parse(TREE)[0]
        ]
        assert "Zürich" in result["generated_text"]


def test_a_tree_with_crossing_arcs_keeps_its_heads(grow):
    heads, labels = [5, 4, 4, 0, 4], ["pobj", "aux", "nsubj", "root", "prep"]
    tree = "\n".join(f"{n}\tx\t_\tX\t_\t_\t{h}\t{d}\t_\t_" for n, h, d in zip(range(1, 6), heads, labels, strict=True))
    assert [word["head"] for word in grow(tree=tree)[0]["tree"]] == heads


def test_a_template_is_split_and_spaced_as_the_corpus_is(grow):
    [result] = grow("I don't like tea: sadly.")
    assert [word["form"] for word in result["tree"]] == ["I", "do", "n't", "like", "tea", ":", "sadly", "."]
    assert result["generated_text"] == "I don't like tea: sadly."


def test_a_sample_depends_only_on_the_seed_and_its_number(grow):
    five = grow(num_return_sequences=5, seed=3, max_words=6)
    assert grow(num_return_sequences=2, seed=3, max_words=6, batch_size=1) == close_to(five[:2])
    assert grow(num_return_sequences=5, seed=4, max_words=6) != five
    assert [one["log_prob"] for one in grow.score("".join(r["conllu"] for r in five))] == pytest.approx(
        [r["log_prob"] for r in five], abs=1e-3
    )


def test_unique_gives_no_duplicates_or_says_that_it_cannot(grow):
    options = {"max_words": 1, "seed": 0, "unique": True}
    assert len({one["generated_text"] for one in grow(num_return_sequences=12, **options)}) == 12
    with pytest.raises(ValueError, match="Only 1 different"):
        grow("dog", num_return_sequences=40, **options)


def test_a_boost_revives_a_label_outside_the_nucleus(grow):
    def count(**options):
        return sum(
            "\trelcl\t" in one["conllu"]
            for one in grow(num_return_sequences=8, seed=0, top_p=0.01, max_words=3, **options)
        )

    assert count(boost={"relcl": 1e-9}) == 0 < count(boost={"relcl": 1e9}) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": ["obj"]}, "no label 'obj'.*advmod, amod"),
        ({"template": "[subject] runs"}, "no label 'subject'"),
        ({"template": "[nsubj] [dobj]"}, "needs a head"),
        ({"template": "a [b"}, "stray"),
        ({"template": "a", "tree": TREE}, "either"),
        ({"tree": TREE, "require": ["relcl"]}, "no room"),
        ({"tree": TREE, "ban": ["amod"]}, "amod is banned"),
        ({"keywords": ["a", "b", "c"], "max_words": 2}, "allows 3 to"),
        ({"keywords": [" "]}, "blank"),
        ({"num_redraws": 1}, "fills_gaps"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_an_impossible_request_says_why(grow, options, message):
    with pytest.raises(ValueError, match=message):
        grow(**options)


@pytest.mark.parametrize(
    "settings",
    [
        {"constrained_attention": True},
        {"head_positions": False},
        {"conditioned_terminals": False},
        {"refinement": True},
        {"subwords": False, "num_rounds": 1},
    ],
    ids=str,
)
def test_each_variant_learns_saves_and_generates(settings, tmp_path):
    grow, task = tiny_tree_model(**settings), IterativeExpansionTask()
    assert idle_parameters(task, grow, TREES) == []
    assert loss_left(task, grow, TREES) < 0.7
    grow.save_pretrained(tmp_path)
    options = {"keywords": ["Zürich"], "seed": 0, "min_words": 4, "max_words": 6}
    assert task.member.load(tmp_path, "cpu")(**options) == grow(**options)
    assert "Zürich" in grow(**options)[0]["generated_text"]


@pytest.mark.parametrize("constrained", [False, True])
def test_constrained_attention_hides_all_but_ancestors(constrained):
    grow = tiny_tree_model(constrained_attention=constrained)
    first, second = (grow.score(TREE.replace("\tdog\t", f"\t{word}\t"))[0]["word_log_probs"] for word in ("dog", "the"))
    assert (first[6] == pytest.approx(second[6], abs=1e-5)) == constrained  # "garden" does not hang below "dog"


def test_sampling_follows_the_probabilities_that_scoring_gives():
    grow = tiny_tree_model(subwords=False)
    forms = grow.tokenizer.pieces[2 : -len(grow.tokenizer.tag_ids)]
    scores = grow.score("".join(f"1\t{form}\t_\tX\t_\t_\t0\troot\t_\t_\n\n" for form in forms))
    expected = torch.tensor([one["log_prob"] for one in scores]).softmax(0)
    samples = [one["generated_text"] for one in grow("", 400, seed=0, temperature=1, top_p=1, ban=grow.labels)]
    assert [samples.count(form) / 400 for form in forms] == pytest.approx(expected.tolist(), abs=0.06)


def test_adapting_keeps_what_the_model_knows_and_adds_what_is_new():
    grow = tiny_tree_model()
    known = list(parse_conllu(TREES.read_text(encoding="utf-8").split("\n")))
    assert adapt_iterative_expansion(grow, known).score(TREE) == close_to(grow.score(TREE))
    french = adapt_iterative_expansion(grow, list(parse_conllu(AWKWARD.split("\n"))))
    assert french.labels == ["case", "det", "punct"]
    assert french.tokenizer.unk_token_id not in french.tokenizer.spell("10 000")
    assert "\tcase\t" in french(require=["case"], max_words=3)[0]["conllu"]


@given(
    logits=st.lists(st.floats(-20, 20), min_size=1, max_size=30, unique=True),
    temperature=st.sampled_from([0, 0.7, 1, 50]),
    top_p=st.sampled_from([0, 0.3, 0.9, 1]),
)
def test_a_quick_draw_is_the_first_of_the_full_order(logits, temperature, top_p):
    one, other = (NucleusSampler(np.random.default_rng(0), temperature, top_p) for _ in range(2))
    assert one.draw(np.array(logits)) == other.order(np.array(logits))[0]


def test_draws_follow_the_softmax_within_the_nucleus():
    nucleus = NucleusSampler(np.random.default_rng(0), temperature=0.5, top_p=0.85)
    draws = [nucleus.draw(np.log([0.1, 0.6, 0.3]) / 2) for _ in range(3000)]
    assert np.bincount(draws) / 3000 == pytest.approx([0, 2 / 3, 1 / 3], abs=0.03)


def test_a_redraw_changes_a_word_of_the_models_own_and_nothing_else():
    grow = tiny_tree_model(fills_gaps=True, coins_words=False)
    before, after = (grow("", 20, 0, keywords=["dog"], max_words=6, temperature=1, num_redraws=n) for n in (0, 1))
    changed = []
    for one, other in zip(before, after, strict=True):
        pairs = list(zip(one["tree"], other["tree"], strict=True))
        assert all((old["head"], old["deprel"]) == (new["head"], new["deprel"]) for old, new in pairs)
        assert "dog" in [new["form"] for _, new in pairs]
        changed.append(sum(old["form"] != new["form"] for old, new in pairs))
    assert max(changed) == 1


def test_a_model_that_coins_no_words_still_takes_any_keyword():
    grow = tiny_tree_model(coins_words=False, whole_words=["marmalade"])
    assert len(grow.tokenizer.spell("marmalade")) == 1
    forms = {word["form"] for one in grow("", 20, 0, keywords=["Zürich"], max_words=6) for word in one["tree"]}
    assert forms - set(grow.tokenizer.pieces) == {"Zürich"}


def test_an_examples_keywords_are_always_constraints():
    grow = tiny_tree_model()
    collator = replace(grow.collator(), controls=False)
    form = next(parse_conllu(TREE.split("\n")))[1].form
    assert len(collator([{"conllu": TREE}])["debt_ids"]) == 0
    assert set(collator([{"conllu": TREE, "keywords": [form]}])["debt_ids"][:, 2].tolist()) == {
        grow.tokenizer.spell(form)[0]
    }


def test_every_process_learns_the_same_vocabulary():
    code = """
from tests.support.family import tiny_tree_model
tokenizer = tiny_tree_model().tokenizer
print(json.dumps([tokenizer.pieces, tokenizer.deprels, tokenizer.sides]))
"""
    here = tiny_tree_model().tokenizer
    expected = json.loads(json.dumps([here.pieces, here.deprels, here.sides]))
    assert run_python(code, cwd=ROOT, PYTHONHASHSEED=1) == expected
