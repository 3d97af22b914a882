"""Trees, their files and their levels. The conllu package and NLTK are the oracles."""

import random

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu

from latticework.io.files import read_lines
from latticework.metrics.generation import bleu
from latticework.metrics.modules import Bleu
from latticework.structures.tree.levels import Slot, to_sentence
from latticework.structures.tree.treebank import parse_conllu, to_conllu, to_text
from latticework.structures.tree.trees import TreeWord, lift, to_plan
from latticework.structures.tree.usage import Usage
from latticework.tokenization.collators.iterative_expansion import grow
from tests.support.family import tiny_tree_model

AWKWARD = """\
1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_
1\tde\t_\tADP\t_\t_\t3\tcase\t_\t_
2\tle\t_\tDET\t_\t_\t3\tdet\t_\t_
2.1\tgone\t_\tVERB\t_\t_\t_\t_\t3:dep\t_
3\t10 000\t_\tNUM\t_\t_\t0\troot\t_\tSpaceAfter=No
4\t_\t_\tSYM\t_\t_\t3\tpunct\t_\t_
"""


@st.composite
def trees(draw):
    order = draw(st.integers(1, 9).flatmap(lambda size: st.permutations(range(1, size + 1))))
    heads = {word: draw(st.sampled_from(order[:place] or [0])) for place, word in enumerate(order)}
    forms, labels = st.sampled_from(["dog", "undoglike", "_", "10 000", "[PAD]"]), st.sampled_from(["det", "nsubj"])
    return [TreeWord(draw(forms), "X", heads[word], draw(labels) if heads[word] else "root") for word in sorted(heads)]


@pytest.fixture(scope="module")
def tokenizers():
    return [tiny_tree_model(binary=binary, num_rounds=1 + binary).tokenizer for binary in (False, True)]


def regrown(sentence, tokenizer):
    *_, (_, _, row) = grow(tokenizer, Slot(to_plan(sentence, tokenizer.binary)))
    return [word[:4] for word in to_sentence(row, [slot.plan.form for slot in row if slot.rank == 0])]


def has_crossing(sentence):
    arcs = [sorted((number, word.head)) for number, word in enumerate(sentence, start=1)]
    return any(a < c < b < d for a, b in arcs for c, d in arcs)


@given(trees())
def test_lifting_removes_crossings_and_nothing_else(sentence):
    lifted = lift(sentence)
    assert not has_crossing(lifted)
    assert (lifted == sentence) == (not has_crossing(sentence))
    assert [word._replace(head=0) for word in lifted] == [word._replace(head=0) for word in sentence]


@given(trees().map(lift))
def test_levels_restore_the_tree(tokenizers, sentence):
    assert all(len(node.left) < 2 and len(node.right) < 2 for node in to_plan(sentence, binary=True).nodes())
    assert all(regrown(sentence, tokenizer) == [word[:4] for word in sentence] for tokenizer in tokenizers)


def test_levels_restore_the_treebanks(corpora, tokenizers, request):
    """A sample of each; all sentences with --whole-corpora."""
    paths = sorted((corpora / "trees").glob("*/*.conllu.gz"))
    assert paths
    for path in paths:
        blocks = "\n".join(read_lines(path)).split("\n\n")
        for block in blocks if request.config.getoption("whole_corpora") else random.Random(0).sample(blocks, 40):
            for sentence in map(lift, parse_conllu(block.split("\n"))):
                expected = [
                    (t["form"], t["upos"], t["deprel"]) for t in conllu.parse(block)[0] if isinstance(t["id"], int)
                ]
                assert [(word.form, word.upos, word.deprel) for word in sentence] == expected
                assert all(regrown(sentence, tokenizer) == [word[:4] for word in sentence] for tokenizer in tokenizers)


def test_awkward_words_survive():
    [sentence] = parse_conllu(AWKWARD.split("\n"))
    assert to_text(sentence) == "du 10 000_"
    assert [token["form"] for token in conllu.parse(to_conllu(sentence))[0]] == ["du", "de", "le", "10 000", "_"]
    assert list(parse_conllu(to_conllu(sentence).split("\n"))) == [sentence]
    assert Usage.count([sentence]).space([TreeWord(*word[:4]) for word in sentence]) == sentence


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t0\troot", "\t4\troot", "0 roots"),
        ("\t3\tpunct", "\t4\tpunct", "circle"),
        ("\t3\tpunct", "\t9\tpunct", "head 9"),
        ("\t3\tcase", "\t_\tcase", "line 2"),
        ("\tSYM\t_", "", "line 6"),
    ],
)
def test_a_faulty_tree_is_named(old, new, message):
    with pytest.raises(ValueError, match=message):
        list(parse_conllu(AWKWARD.replace(old, new).split("\n")))


def test_text_is_spaced_as_people_write_it():
    forms = ["Sadly", ",", "I", "do", "n't", "like", '"', "tea", '"', "."]
    spaced = tiny_tree_model().tokenizer.usage.space([TreeWord(form, "X", 0, "dep") for form in forms])
    assert to_text(spaced) == 'Sadly, I don\'t like "tea".'


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(*[st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=12), min_size=2, max_size=8)] * 2)
def test_bleu_is_nltks(samples, references):
    others = [samples[:place] + samples[place + 1 :] for place in range(len(samples))]
    for ours, theirs in ((bleu(samples, references), [references] * len(samples)), (bleu(samples), others)):
        assert ours == pytest.approx(100 * corpus_bleu(theirs, samples, [0.2] * 5), abs=1e-6)


def test_the_bleu_module_scores_copies_in_full_and_strangers_not_at_all():
    texts = ["The cat sat on the mat.", "Every dog barks at some strangers!"]
    assert Bleu().compute(predictions=texts, corpus=texts) == pytest.approx({"bleu": 100, "self_bleu": 0})


def test_one_stray_nul_does_not_spoil_a_large_file(tmp_path):
    lines = ["A café."] * 500 + ["Go.\0"]
    (tmp_path / "corpus.txt").write_text("\n".join(lines), encoding="utf-8")
    assert read_lines(tmp_path / "corpus.txt") == lines
