"""ShadowGNN's blocks against their equations, written out with loops."""

import itertools
import math

import pytest
import torch

from latticework import Database, ShadowGnnCollator
from latticework.configuration.shadowgnn import EDGES
from latticework.modeling.layers.attention import RelationLayer
from latticework.modeling.layers.graph_projection import Graph, ProjectionLayer, RelationalConvolution
from latticework.training.shadowgnn import ShadowGnnTask
from tests.support.family import QUESTIONS, SHOP, idle_parameters, loss_left, tiny_shadowgnn

EXAMPLES = ShadowGnnTask(SHOP).read(QUESTIONS).to_list()


def test_the_convolution_is_r_gcn_with_bases():
    torch.manual_seed(0)
    layer, nodes, edges = RelationalConvolution(4, 3, 2), torch.randn(5, 4), torch.rand(3, 5, 5) < 0.4
    bases = layer.bases.weight.view(4, 2, 4).transpose(0, 1)
    expected = layer.own(nodes)
    for kind, node in itertools.product(range(3), range(5)):
        matrix = sum(weight * basis for weight, basis in zip(layer.coefficients.weight[kind], bases, strict=True))
        for neighbour in nodes[edges[kind, node]]:
            expected[node] += matrix @ neighbour / edges[kind, node].sum()
    adjacency = edges / edges.sum(dim=-1, keepdim=True).clamp(min=1)
    torch.testing.assert_close(layer(nodes[None], adjacency[None])[0], expected.relu())


def test_relation_attention_adds_a_vector_to_each_pairs_key_and_value():
    torch.manual_seed(0)
    layer, states, relations = RelationLayer(6, 4, 2, 7, 0), torch.randn(4, 6), torch.randint(7, (4, 4))
    queries, keys, values = (part(states).view(4, 2, 3) for part in (layer.query, layer.key, layer.value))
    attended = torch.zeros(4, 2, 3)
    for place, head in itertools.product(range(4), range(2)):
        scores = (keys[:3, head] + layer.relation_keys(relations[place, :3])) @ queries[place, head] / math.sqrt(3)
        attended[place, head] = scores.softmax(0) @ (values[:3, head] + layer.relation_values(relations[place, :3]))
    mask = torch.tensor([[[True, True, True, False]]])
    torch.testing.assert_close(layer.attend(states[None], relations[None], mask)[0], layer.output(attended.flatten(1)))


@torch.no_grad()
def test_a_projection_layer_follows_the_papers_equations():
    config = tiny_shadowgnn().model.config
    layer, width = ProjectionLayer(config, is_last=False).eval(), config.hidden_size
    words, semantic, abstract = torch.randn(4, width), torch.randn(6, width), torch.randn(6, width)
    prior, relations = torch.randn(4, 6), torch.randint(3, (1, 4, 4))
    adjacency = torch.rand(1, len(EDGES), 6, 6) * (torch.arange(6) < 5)  # the last word and node are padding
    graph = Graph(torch.arange(4)[None] < 3, torch.arange(6)[None] < 5, relations, adjacency, prior[None])
    question, new_semantic, new_abstract = layer(words[None], semantic[None], abstract[None], graph)

    def mix(module, state, weights, others):
        read = sum(weight * module.value(other) for weight, other in zip(weights, others, strict=True))
        gate = torch.sigmoid(module.gate(read))
        return gate * read + (1 - gate) * state

    scores = torch.zeros(3, 5)
    for i, j in itertools.product(range(3), range(5)):
        scores[i, j] = layer.query(words[i]) @ layer.key(semantic[j]) / math.sqrt(width) + prior[i, j]
    alpha, beta = scores.softmax(dim=1), scores.softmax(dim=0)
    shadow = [alpha[:, j].max() * abstract[j] for j in range(5)]
    mixed = torch.stack([mix(layer.mix, words[i], alpha[i], shadow) for i in range(3)])
    expected = layer.question(mixed[None], relations[:, :3, :3], torch.ones(1, 1, 3, dtype=torch.bool))
    torch.testing.assert_close(question[:, :3], expected)
    for update, nodes, found in ((layer.semantic, semantic, new_semantic), (layer.abstract, shadow, new_abstract)):
        mixed = torch.stack([mix(update.mix, nodes[j], beta[:, j], words[:3]) for j in range(5)])[None]
        torch.testing.assert_close(found[:, :5], update.norm(mixed + update.convolution(mixed, adjacency[..., :5, :5])))


def test_decoding_step_by_step_equals_teacher_forcing():
    sql = tiny_shadowgnn()
    model, batch = sql.model.eval(), ShadowGnnCollator(sql.tokenizer)(EXAMPLES)
    forced = model(**batch).logits
    memory = model(**{name: batch[name] for name in sql.tokenizer("who", SHOP)}).memory
    previous, history = torch.full((len(EXAMPLES), 1), -1), None
    for step in range(forced.size(1)):
        logits, history = model.decoder(memory, previous, batch["step_ids"][:, step, None], history)
        allowed, previous = batch["allowed"][:, step], batch["action_ids"][:, step, None]
        torch.testing.assert_close(logits[:, 0][allowed], forced[:, step][allowed], atol=1e-4, rtol=1e-4)


def test_micro_batches_add_up_to_the_whole_batch():
    sql = tiny_shadowgnn()
    model, collate = sql.model.eval(), ShadowGnnCollator(sql.tokenizer)
    count = (collate(EXAMPLES)["labels"] != -100).sum()
    parts = [model(**collate(part), num_items_in_batch=count).loss for part in (EXAMPLES[:3], EXAMPLES[3:])]
    torch.testing.assert_close(sum(parts), model(**collate(EXAMPLES)).loss)


@pytest.mark.parametrize(
    "settings",
    [
        {"keep_semantic_schema": False, "num_projection_layers": 2},
        {"num_projection_layers": 0},
        {"num_relation_layers": 0},
        {"abstract_schema": False},
        {"abstract_schema": False, "num_relation_layers": 0},
        {"kind": "roberta"},
    ],
    ids=str,
)
def test_each_ablation_learns_saves_and_answers(settings, tmp_path):
    sql, task = tiny_shadowgnn(**settings), ShadowGnnTask(SHOP)
    assert idle_parameters(task, sql, QUESTIONS) == []
    assert loss_left(task, sql, QUESTIONS) < 0.7
    sql.save_pretrained(tmp_path)
    assert task.member.load(tmp_path, "cpu")("Who?", SHOP, execute=True) == sql("Who?", SHOP, execute=True)


def test_thinning_keeps_what_the_query_needs():
    sql = tiny_shadowgnn()
    whole, thinned = (ShadowGnnCollator(sql.tokenizer, rooms)(EXAMPLES[:3]) for rooms in ((), [1]))
    assert thinned["node_type_ids"].size(1) < whole["node_type_ids"].size(1)
    assert (
        (thinned["usage_labels"] == 1).sum(dim=1).tolist()
        == (whole["usage_labels"] == 1).sum(dim=1).tolist()
        == [1, 4, 3]  # the second has a cell
    )


def test_an_example_that_cannot_be_proven_teaches_nothing_and_is_named(caplog):
    examples = [
        {"question": text, "query": "SELECT id FROM products WHERE price > 7", "database": SHOP}
        for text in ("over 7", "dear")
    ]
    sql = tiny_shadowgnn()
    both, first = (sql.model.eval()(**sql.collator()(batch)).loss.item() for batch in (examples, examples[:1]))
    assert both == pytest.approx(first, rel=1e-4)
    assert "'dear'" in caplog.text and "gives the value 7" in caplog.text


def test_the_last_of_300_tables_is_read_and_the_cut_is_reported():
    tables = [f"CREATE TABLE t{n} (id INT PRIMARY KEY, name TEXT, note{n} TEXT)" for n in range(299)]
    database = Database(ddl=";".join([*tables, "CREATE TABLE zebras (id INT PRIMARY KEY, name TEXT, stripes INT)"]))
    sql = tiny_shadowgnn()
    reading = sql.preprocess({"question": "the name of each zebra", "database": database}).reading
    assert [node.name for node in reading.nodes[-4:]] == ["zebras", "id", "name", "stripes"]
    assert "900 columns" in sql("the name of each zebra", database)["message"]


def test_examples_that_cannot_be_taught_are_named(tmp_path, caplog):
    path = tmp_path / "pairs.csv"
    path.write_text("Question;SQL\nWho?;SELECT name FROM customers\nShout;SELECT upper(name) FROM customers\n")
    task = ShadowGnnTask(SHOP)
    assert len(task.prepare(tiny_shadowgnn(), task.read(path)).examples) == 1
    assert "1 of 2 examples" in caplog.text
    assert "'Shout', is outside the grammar" in caplog.text
