"""Graphs, their files, and the paths found in them."""

import gzip
import itertools
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from latticework import KnowledgeGraph
from latticework.tokenization.paths.expansion import expand
from latticework.tokenization.paths.meta_graph import Knowledge
from latticework.training.transe import GraphVectors, prune, train_transe

PO = [("PO", "synonym_of", "purchase order"), ("Café", "synonym_of", "bar, small")]
LETTERS = st.sampled_from(["ka", "lo", "mi", "nu", "pe", "ra"])


def connect(query, passage, triples, built_in=(), max_hops=2):
    knowledge = Knowledge([KnowledgeGraph(triples)], KnowledgeGraph(built_in), max_hops)
    return knowledge.connect(knowledge.recognize(query), knowledge.recognize(passage))


def paths(*args, **kwargs):
    return [[edge.triple for edge in path.edges] for path in connect(*args, **kwargs).paths]


@pytest.mark.parametrize(
    "content",
    [
        "PO\tpurchase order\nCafé\tbar, small\n".encode(),
        'Our glossary\r\n\r\nTerm,Meaning\r\n PO , purchase order \r\nCafé,"bar, small"\r\n'.encode("utf-8-sig"),
        "# notes\nPO;synonym_of;purchase order\nCafé;synonym_of;bar, small".encode("utf-16"),
        gzip.compress("tail\thead\tnote\npurchase order\tPO\tx\nbar, small\tCafé\t\n".encode(), mtime=0),
        '{"PO": "purchase order", "Café": ["bar, small"]}'.encode(),
        '[ {"Head": "PO", "tail": "purchase order"}, ["Café", "bar, small"] ]'.encode(),
        'Acronym,Description,Team\nPO,purchase order,Größe\nCafé,"bar, small",x'.encode("cp1252"),
    ],
)
def test_files(tmp_path, content):
    (tmp_path / "graph").write_bytes(content)
    assert list(KnowledgeGraph(tmp_path / "graph")) == PO


def test_conceptnet_keeps_english_edges(tmp_path):
    rows = ["/a/[x]\t/r/IsA\t/c/en/hot_dog/n\t/c/en/food\t{}", "/a/[y]\t/r/IsA\t/c/fr/chien\t/c/en/dog\t{}"]
    (tmp_path / "assertions.csv").write_text("\n".join(rows))
    assert list(KnowledgeGraph(tmp_path / "assertions.csv")) == [("hot dog", "IsA", "food")]


@pytest.mark.parametrize(
    "content",
    ["a\tb\nlonely\n", "a\tb\nc\td\te\tf\n", 'a,b\nc,"d\ne,f\n', "a,b\nc,d, and e\nf,g", "a = b\nc, d, e\ne = f"],
)
def test_a_bad_line_is_named(tmp_path, content):
    (tmp_path / "graph.tsv").write_text(content)
    with pytest.raises(ValueError, match=r"graph\.tsv, line 2"):
        KnowledgeGraph(tmp_path / "graph.tsv")


@pytest.mark.parametrize("triples", [3, ["PO"], [("a", "b", "c", "d")], [("a", None)], [("a", " ")]])
def test_what_is_no_fact_is_refused(triples):
    with pytest.raises((TypeError, ValueError), match=r"fact|Knowledge is"):
        KnowledgeGraph(triples)


@given(st.lists(st.tuples(*[st.text(min_size=1).map(str.strip).filter(bool)] * 3)))
def test_saving_loses_nothing(triples):
    assert list(pickle.loads(pickle.dumps(KnowledgeGraph(triples)))) == triples


@given(st.lists(st.tuples(LETTERS, LETTERS), max_size=10), LETTERS, LETTERS, st.integers(1, 3))
def test_a_shortest_path_is_found_if_there_is_one(pairs, start, goal, max_hops):
    linked = {*pairs, *(pair[::-1] for pair in pairs)}
    walks = (
        (start, *middle, goal)
        for hops in range(max_hops)
        for middle in itertools.product({a for a, _ in linked}, repeat=hops)
    )
    shortest = next((walk for walk in walks if linked.issuperset(itertools.pairwise(walk))), None)
    found = connect(start, goal, [(a, "near", b) for a, b in pairs], max_hops=max_hops).paths
    assert [len(path.entities) for path in found] == ([len(shortest)] if shortest and start != goal else [])
    assert all(linked.issuperset(itertools.pairwise(path.entities)) for path in found)


@pytest.mark.parametrize(
    ("query", "passage", "is_linked"),
    [
        ("ask IT", "Information  Technology desk", True),
        ("information technologies", "call IT.", True),
        ("ask it", "information technology", False),
        ("It works", "information technology", False),
        ("my POs", "purchase orders", True),
        ("po limit", "a purchase-order", True),
        ("这个PO的上限", "purchase order", True),
        ("采购订单的上限", "每张CG不得超过五千元", True),
        ("POST", "purchase order", False),
        ("the ram", "memory", False),
    ],
)
def test_how_names_match(query, passage, is_linked):
    glossary = {"IT": "information technology", "PO": "purchase order", "RAM": "memory", "CG": "采购订单"}
    assert bool(paths(query, passage, glossary, built_in=[("ram", "is_a", "sheep")])) == is_linked


def test_the_longest_name_wins_but_no_built_in_one_hides_a_users():
    glossary = {"NY": "new york", "NYT": "new york times"}
    assert paths("NY or NYT", "the New York Times", glossary) == [[("NYT", "synonym_of", "new york times")]]
    assert paths("NY", "new york city", glossary, built_in=[("new york city", "is_a", "city")])


def test_a_users_edges_are_all_kept_even_at_a_hub():
    hub = [("hub", "has", f"part{n}") for n in range(5000)]
    assert len(paths("hub", " ".join(f"part{n}" for n in range(4980, 5000)), hub)) == 20


@pytest.mark.parametrize(
    ("query", "passage", "relation", "expected"),
    [
        ("PO limit", "Purchase orders end.", "stands for", ("purchase order limit", "Purchase orders end.")),
        ("purchase order", "A PO, a PO.", "aliasOf", ("purchase order", "A purchase order, a purchase order.")),
        ("PO limit", "purchase order (PO)", "synonym_of", ("PO limit", "purchase order (PO)")),
        ("PO limit", "purchase order", "not_the_same_as", ("PO limit", "purchase order")),
    ],
)
def test_only_synonyms_reword_a_pair(query, passage, relation, expected):
    assert expand(query, passage, connect(query, passage, [("PO", relation, "purchase order")])) == expected


def test_transe_puts_a_true_tail_nearest():
    graph = KnowledgeGraph([(f"town{n}", "in", f"land{n % 4}") for n in range(24)])
    entities, relations = train_transe(graph, width=16, epochs=150)
    lands = [graph.names.index(f"land{n}") for n in range(4)]
    nearest = [
        torch.cdist((entities[head] + relations[0])[None], entities[lands]).argmin() for head, _, _ in graph.triples
    ]
    assert nearest == [n % 4 for n in range(24)]


@given(st.lists(st.tuples(LETTERS, st.sampled_from("xy"), LETTERS), min_size=1, unique=True), st.integers(1, 3))
def test_pruning_keeps_each_heads_most_reliable(triples, keep):
    graph, generator = KnowledgeGraph(triples), torch.Generator().manual_seed(0)
    vectors = GraphVectors(
        *(torch.randn(len(names), 4, generator=generator) for names in (graph.names, graph.relations))
    )

    def reliability(triple):
        head, tail = (vectors.entities[graph.names.index(name)] for name in triple[::2])
        relation = vectors.relations[graph.relations.index(triple[1])]
        return head @ relation + head @ tail + relation @ tail

    def rank(triple):
        return sum(other[0] == triple[0] and reliability(other) > reliability(triple) for other in triples)

    assert list(prune(graph, vectors, keep)) == [triple for triple in triples if rank(triple) < keep]


def test_two_meanings_of_an_alias_are_not_linked_but_two_aliases_are():
    assert paths("purchase order", "post office", {"PO": ["purchase order", "post office"]}) == []
    assert paths("PO", "P/O", {"PO": "purchase order", "P/O": "purchase order"})
    assert paths("PO", "P/O", [("purchase order", "has_alias", "PO"), ("purchase order", "has_alias", "P/O")])


@pytest.mark.parametrize(
    ("term", "hit", "miss"),
    [("€", "5 €", "it is"), ("IT support", "IT Support", "is it support"), ("A", "5 A", "a fuse")],
)
def test_signs_and_capitals_do_not_match_small_words(term, hit, miss):
    assert [bool(paths(query, "meaning", {term: "meaning", "?": "meaning"})) for query in (hit, miss)] == [True, False]


def test_an_inflected_or_related_meaning_still_explains_the_alias():
    for passage in ("It is refunded.", "A repayment."):
        graph = connect("RFD rules", passage, {"RFD": "refund"}, built_in=[("refund", "is_a", "repayment")])
        assert expand("RFD rules", passage, graph) == ("refund rules", passage)


def test_a_synonym_is_not_hidden_by_another_edge():
    assert paths("ka", "lo", [("ka", "near", "lo"), ("ka", "synonym_of", "lo")]) == [[("ka", "synonym_of", "lo")]]
