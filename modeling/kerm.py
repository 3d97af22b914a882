"""KERM: Incorporating Explicit Knowledge in Pre-trained Language Models for Passage Re-ranking (Dong et al., 2022).

A cross-encoder reads a query and a passage. In some of its layers, the entities of the paths between the two enter the
feed-forward block at their mentions, and exchange what they find there along those paths. Beyond the paper, names and
definitions may also join the sequence as ghosts: tokens that get only as much attention as a gate allows.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification
from transformers import initialization as init
from transformers.utils.generic import ModelOutput
from transformers.utils.hub import cached_file

from latticework.configuration.base import IGNORED
from latticework.configuration.kerm import (
    BRIDGE_FEATURES,
    EDGE_KINDS,
    FETCH_OPTIONS,
    MENTION_FEATURES,
    PAIR_FEATURES,
    SENTENCE_RELATIONS,
    KermConfig,
)
from latticework.hub.model_card import base_model_of
from latticework.modeling.base import LatticeworkModel, with_stock_options
from latticework.modeling.layers.attention import attend_with_bias, masked, merge_heads, split_heads
from latticework.modeling.layers.injector import (
    ENTITY_SCALE,
    Edges,
    Injection,
    KnowledgeInjector,
    NameGates,
    Offset,
    one_hot,
)
from latticework.modeling.layers.senses import MeaningGates, PathReader, Reading, SenseReader, Senses, WordReader, Words
from latticework.modeling.parts import Part, integers, reals

TEXT_INPUTS = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], integers("batch", "length"))
GRAPH_INPUTS = {
    "mention_ids": integers("batch", "length"),
    "fading_ids": integers("batch", "length"),
    "node_name_ids": integers("batch", "nodes", "node_pieces"),
    "entity_ids": integers("batch", "nodes"),
    "edge_name_ids": integers("batch", "edges", "edge_pieces"),
    "edge_ids": integers("batch", "edges", 4),
    "bridge_ids": integers("batch", "bridges", 4),
    "bridge_features": reals("batch", "bridges", BRIDGE_FEATURES),
    "ghost_ids": integers("batch", "ghosts", 4),
}
SENSE_INPUTS = {
    "site_ids": integers("batch", "length", 2),
    "sense_ids": integers("batch", "senses", 3),
    "sense_features": reals("batch", "senses", MENTION_FEATURES + PAIR_FEATURES),
    "meaning_ids": integers("batch", "meaning_pieces", 5),
    "node_sense_ids": integers("batch", "nodes", 2),
}


class NameEmbedding(nn.Module):
    """A vector for any entity or relation: a projection of the mean of its name's word embeddings."""

    def __init__(self, word_size: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(word_size)
        self.projection = nn.Linear(word_size, width)

    def forward(self, words: nn.Module, name_ids: Tensor) -> Tensor:
        total = (words(name_ids.clamp(min=0)) * (name_ids >= 0)[..., None]).sum(dim=2)
        vectors: Tensor = self.projection(self.norm(total))  # the norm makes a mean of the sum
        return vectors


class PretrainingHeads(nn.Module):
    def __init__(self, width: int, word_size: int, vocab_size: int) -> None:
        super().__init__()
        self.words = nn.Sequential(nn.Linear(width, word_size), nn.GELU(), nn.LayerNorm(word_size))
        self.word_bias = nn.Embedding(1, vocab_size)
        self.relation = nn.Linear(width, len(SENTENCE_RELATIONS))

    def word_loss(self, hidden_states: Tensor, embeddings: Tensor, labels: Tensor) -> Tensor:
        """Return the sum over pairs of each pair's mean loss on its masked words."""
        chosen = labels != IGNORED
        logits = self.words(hidden_states[:, : labels.size(1)][chosen]) @ embeddings.T + self.word_bias.weight
        losses = nn.functional.cross_entropy(logits.float(), labels[chosen], reduction="none")
        return (losses / chosen.sum(dim=1, keepdim=True).expand_as(chosen)[chosen]).sum()


@dataclass
class KermOutput(ModelOutput):
    """`logits` (pairs, 1) are relevance scores; in pre-training they are (pairs, 3), for the sentences' relation.

    `scores` are the logits with a row for each example. That of a query has its passages, padded with -100.
    `sense_logits` (pairs, senses) say whether each entry of a glossary is meant where its term stands.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    scores: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    sense_logits: Tensor | None = None


class Tokens(NamedTuple):
    ids: Tensor  # (batch, length, 3): each token's piece, position and type
    bias: Tensor  # (batch, length), on the attention that it receives

    def with_ghosts(self, ghost_ids: Tensor, shown: Tensor, kept: Tensor) -> "Tokens":
        """Append ghosts with the log-weights `shown`, and add `kept` to those of the pair's own tokens."""
        bias = self.bias + nn.functional.pad(kept, (0, self.bias.size(1) - kept.size(1)))
        return Tokens(torch.cat([self.ids, ghost_ids[..., :3]], dim=1), torch.cat([bias, shown.to(bias.dtype)], dim=1))


class Graph(NamedTuple):
    nodes: Tensor  # (batch, nodes, width)
    edges: Edges
    mentions: Tensor  # (batch, nodes, length)


class KermModel(LatticeworkModel):
    """KERM on a BERT-style backbone. A pair that no knowledge touches gets exactly the backbone's score."""

    config: KermConfig
    base_model_prefix = "kerm"
    accepts_loss_kwargs = True
    splits_by_row = False
    _supports_sdpa = True

    def __init__(self, config: KermConfig) -> None:
        super().__init__(config)
        self.backbone: Any = AutoModelForSequenceClassification.from_config(config.backbone_config)
        sizes, width = self.backbone.config, config.entity_size
        word_size = self.backbone.get_input_embeddings().embedding_dim
        tables = config.num_entities, config.num_relations
        self.entities, self.relations = (
            nn.Embedding(size + 1, width, padding_idx=0) if size else NameEmbedding(word_size, width) for size in tables
        )
        self.edge_kinds = nn.Embedding(EDGE_KINDS, width)
        self.gates = NameGates(width) if config.inject_names else None
        depths = sorted({layer % sizes.num_hidden_layers for layer in config.injector_layers})
        if config.read_senses:
            self.words = WordReader(word_size)
            self.senses = SenseReader(width)
            self.paths = PathReader(word_size, width)
            self.meaning_gates = MeaningGates(width) if config.inject_names else None
            self.path_ends = nn.Linear(width, 2 * width)
            self.focus = nn.Linear(width, 1) if depths else None
        self.injectors = nn.ModuleDict()
        for depth in depths:
            self.injectors[str(depth)] = KnowledgeInjector(
                width, sizes.intermediate_size, config.num_rounds, depth == depths[-1], is_residual=config.read_senses
            )
        self.heads = (
            PretrainingHeads(sizes.hidden_size, word_size, sizes.vocab_size) if config.pretraining_heads else None
        )
        self.post_init()
        self.backbone.requires_grad_(not config.freeze_backbone)
        if config.backbone_hash:
            self._keys_to_ignore_on_load_missing = [r"^backbone\."]

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint, and fetch its backbone if it only names one. Whatever is then saved holds all weights."""
        loaded = super().from_pretrained(*args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if model.config.backbone_hash:
            model.fetch_backbone(**{name: kwargs[name] for name in FETCH_OPTIONS if name in kwargs})
        model.backbone.requires_grad_(not model.config.freeze_backbone)
        return loaded

    def fetch_backbone(self, **options: Any) -> None:
        name = str(self.config.backbone_name)
        try:
            path = Path(str(cached_file(name, "model.safetensors", revision=self.config.backbone_revision, **options)))
        except OSError as error:
            raise OSError(
                f"This checkpoint needs the backbone {name}, which is neither cached nor within reach. "
                f"Load it once with a network, or load a copy made by save_pretrained. The cause: {error}"
            ) from error
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.config.backbone_hash:
                raise ValueError(f"The weights of {name} are not those that this checkpoint was trained with.")
        weights = load_file(path)
        self.backbone.load_state_dict({key: weights[key] for key in self.backbone.state_dict()})
        self.config.backbone_name = self.config.backbone_revision = self.config.backbone_hash = None
        self.config.fetch_vocabulary = False
        self.config.base_model = self.config.base_model or base_model_of(name)

    def get_input_embeddings(self) -> nn.Embedding:
        embeddings: nn.Embedding = self.backbone.get_input_embeddings()
        return embeddings

    def initialize_weights(self) -> None:
        """Spare a backbone that is about to be fetched: drawing its weights would take longer than all the loading."""
        for weight in self.backbone.parameters() if self.config.backbone_hash else ():
            weight._is_hf_initialized = True
        super().initialize_weights()

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone needs no dropout."""
        super().train(mode)
        self.backbone.train(mode and not self.config.freeze_backbone)
        return self

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Injection):
            init.zeros_(module.weight)
        elif isinstance(module, nn.Linear):
            init.normal_(module.weight, std=0.5 * module.in_features**-0.5)
        if isinstance(module, Offset):
            init.copy_(module.bias, torch.tensor(module.start))
        elif module is self.edge_kinds:
            init.normal_(module.weight)

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        mention_ids: Tensor | None = None,
        fading_ids: Tensor | None = None,
        node_name_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
        edge_name_ids: Tensor | None = None,
        edge_ids: Tensor | None = None,
        bridge_ids: Tensor | None = None,
        bridge_features: Tensor | None = None,
        ghost_ids: Tensor | None = None,
        group_ids: Tensor | None = None,
        labels: Tensor | None = None,
        masked_word_ids: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        output_hidden_states: bool = False,
        site_ids: Tensor | None = None,
        sense_ids: Tensor | None = None,
        sense_features: Tensor | None = None,
        meaning_ids: Tensor | None = None,
        node_sense_ids: Tensor | None = None,
    ) -> KermOutput:
        """Score a batch of pairs, as `KermTokenizer` or `KermCollator` gives it. The loss is per label.

        With `group_ids`, the query of each pair, `labels` holds each query's relevant pair. With `masked_word_ids` it
        holds each pair's sentence relation. Otherwise it holds the scores to reproduce.

        Given only its first three inputs, the model is its backbone. No tensor's values decide which steps run.
        """
        positions = torch.arange(input_ids.size(1), device=input_ids.device).expand_as(input_ids)
        bias = masked(torch.zeros_like(input_ids, dtype=self.dtype), attention_mask.bool())
        tokens = Tokens(torch.stack([input_ids, positions, token_type_ids], dim=-1), bias)
        graph = reading = None
        if mention_ids is not None:
            graph = self._graph(mention_ids, node_name_ids, entity_ids, edge_name_ids, edge_ids)
            meant = torch.ones_like(graph.nodes[..., 0])
            evidence: Tensor | float = 0.0
            if self.config.read_senses:
                pair = self.read_words(input_ids)
                senses, reading = self.read_senses(pair, site_ids, sense_ids, sense_features, meaning_ids)
                evidence = self._read_paths(pair, senses, edge_name_ids, edge_ids, bridge_ids, bridge_features)
                meant = _meant_by_node(reading, node_sense_ids)
                graph = self._with_evidence(graph, reading.states, sense_ids, evidence, bridge_ids)
                tokens, graph = self._show_senses(tokens, graph, senses, reading, sense_ids, meaning_ids)
            if self.gates is not None:
                shown, kept = self.gates(graph.nodes, graph.edges, bridge_ids, bridge_features, evidence, meant)
                tokens = _show_names(tokens, shown, kept, ghost_ids, fading_ids)
            graph = self._with_mentions(graph, meant, tokens.bias.size(1))

        is_pretraining = masked_word_ids is not None
        whole = is_pretraining or output_hidden_states
        states = []
        for hidden_states in self._encode(tokens, graph, whole):
            if output_hidden_states:
                states.append(hidden_states[:, : input_ids.size(1)])

        logits = self._classify(hidden_states, is_pretraining)
        scores = logits if group_ids is None else _by_query(logits, group_ids)
        sense_logits = None if reading is None else reading.logits
        if labels is None:
            return KermOutput(None, logits, scores, tuple(states), sense_logits)
        loss = self._loss(logits.float(), labels, group_ids)
        if masked_word_ids is not None and self.heads is not None:
            embeddings = self.backbone.get_input_embeddings().weight
            loss = loss + self.heads.word_loss(hidden_states, embeddings, masked_word_ids)
        count = len(labels) if num_items_in_batch is None else num_items_in_batch
        return KermOutput(loss / count, logits, scores, tuple(states), sense_logits)

    def parts(self) -> dict[str, Part]:
        """The whole network: for pairs that no knowledge touches, and for the others."""

        def score(**batch: Tensor) -> tuple[Tensor, ...]:
            output = self(**batch, return_dict=True)
            return (output.logits,) if output.sense_logits is None else (output.logits, output.sense_logits)

        knowledge = Part(score, TEXT_INPUTS | GRAPH_INPUTS, ("logits",))
        if self.config.read_senses:
            knowledge = Part(score, knowledge.inputs | SENSE_INPUTS, ("logits", "sense_logits"))
        return {"backbone": Part(score, TEXT_INPUTS, ("logits",)), "knowledge": knowledge}

    @property
    def int8_module(self) -> nn.Module:
        encoder: nn.Module = self.backbone.base_model.encoder
        return encoder

    def read_words(self, ids: Any) -> Words:
        """An id of -1 is padding."""
        vectors, weights = self.words(self.get_input_embeddings()(ids.clamp(min=0)))
        return Words(vectors * (ids >= 0)[..., None], weights * (ids >= 0))

    def read_senses(
        self, pair: Words, site_ids: Any, sense_ids: Any, sense_features: Any, meaning_ids: Any
    ) -> tuple[Senses, Reading]:
        """Judge the entries of a batch's terms. This needs only the backbone's word embeddings."""
        if sense_ids is None:
            raise ValueError("The model has read_senses=True, so its tokenizer must have that too.")
        sides, sites, _ = sense_ids.unbind(dim=-1)
        token_sides, token_sites = site_ids.unbind(dim=-1)
        piece_ids, _, _, owners, parts = meaning_ids.unbind(dim=-1)
        senses = Senses(sides, sites, sense_features, token_sides, token_sites, owners, parts)
        return senses, self.senses(pair, self.read_words(piece_ids), senses)

    def _read_paths(
        self, pair: Words, senses: Senses, edge_name_ids: Any, edge_ids: Any, bridge_ids: Any, features: Any
    ) -> Tensor:
        names, kinds = self.read_words(edge_name_ids), edge_ids[..., 2]
        states: Tensor = self.paths(pair, senses.token_sides, names, kinds, bridge_ids, features)
        return states

    def _graph(
        self, mention_ids: Tensor, node_name_ids: Any, entity_ids: Any, edge_name_ids: Any, edge_ids: Any
    ) -> Graph:
        nodes = self._embed(self.entities, entity_ids, node_name_ids)
        heads, tails, kinds, relation_ids = edge_ids.unbind(dim=-1)
        relations = self._embed(self.relations, relation_ids, edge_name_ids) + self.edge_kinds(kinds)
        mentions = one_hot(mention_ids, nodes.size(1)).to(nodes.dtype)
        return Graph(nodes, Edges(heads, tails, relations, kinds != 0), mentions)

    def _with_evidence(self, graph: Graph, senses: Tensor, sense_ids: Any, paths: Tensor, bridge_ids: Any) -> Graph:
        """Let nodes tell less of their names than of how well their sense or their path joins the two texts."""
        nodes, size = ENTITY_SCALE * graph.nodes, graph.nodes.size(1)
        nodes = nodes + one_hot(sense_ids[..., 2], size).to(nodes.dtype) @ senses
        is_bridge = bridge_ids[..., 0] != bridge_ids[..., 1]
        for end, states in enumerate(self.path_ends(paths).chunk(2, dim=-1)):
            nodes = nodes + one_hot((bridge_ids[..., end] + 1) * is_bridge, size).to(nodes.dtype) @ states
        return graph._replace(nodes=nodes)

    def _with_mentions(self, graph: Graph, meant: Tensor, length: int) -> Graph:
        """A mention counts as far as it is meant. `[CLS]` mentions each node as far as that bears on the whole pair."""
        mentions = nn.functional.pad(graph.mentions * meant[..., None], (0, length - graph.mentions.size(2)))
        if self.config.read_senses and self.focus is not None:
            shares = self.focus(graph.nodes).sigmoid() * mentions.amax(dim=-1, keepdim=True)
            shares = shares / shares.sum(dim=1, keepdim=True).clamp(min=1)
            mentions = torch.cat([shares.to(mentions.dtype), mentions[..., 1:]], dim=-1)
        return graph._replace(mentions=mentions)

    def _show_senses(
        self, tokens: Tokens, graph: Graph, senses: Senses, reading: Reading, sense_ids: Any, meaning_ids: Any
    ) -> tuple[Tokens, Graph]:
        """A sense's node is mentioned by its term, and by the ghosts of its expansion and definition."""
        mentions, by_sense = graph.mentions, senses.mentions
        if self.meaning_gates is not None:
            tokens = tokens.with_ghosts(meaning_ids, *self.meaning_gates(reading, senses))
            by_sense = torch.cat([by_sense, senses.pieces], dim=-1)
            mentions = nn.functional.pad(mentions, (0, meaning_ids.size(1)))
        owns = one_hot(sense_ids[..., 2], mentions.size(1)).to(mentions.dtype)  # (batch, nodes, senses)
        return tokens, graph._replace(mentions=mentions + owns @ by_sense.to(mentions.dtype))

    def _embed(self, table: nn.Module, ids: Tensor, name_ids: Tensor) -> Tensor:
        is_learnt = isinstance(table, nn.Embedding)
        vectors: Tensor = table(ids) if is_learnt else table(self.backbone.get_input_embeddings(), name_ids)
        return vectors

    def _encode(self, tokens: Tokens, graph: Graph | None, whole: bool) -> Iterator[Tensor]:
        """Yield the backbone's states at each depth. Unless the `whole` sequence is wanted, the last are `[CLS]`'s."""
        base = self.backbone.base_model
        ids, positions, types = tokens.ids.unbind(dim=-1)
        positions = positions + getattr(base.embeddings, "padding_idx", -1) + 1  # RoBERTa counts from its padding
        positions = positions.clamp(max=base.config.max_position_embeddings - 1)
        embeddings = base.embeddings(input_ids=ids, token_type_ids=types, position_ids=positions)
        hidden_states: Tensor = getattr(base, "embeddings_project", nn.Identity())(embeddings)
        yield hidden_states
        hidden_states = hidden_states.to(base.encoder.layer[0].output.LayerNorm.weight.dtype)  # it may be narrower
        injectors: dict[str, Any] = dict(self.injectors.items())
        for depth, layer in enumerate(base.encoder.layer):
            length = None if whole or depth + 1 < len(base.encoder.layer) else 1
            attended = _attend(layer.attention, hidden_states, tokens.bias, length)
            inner_states = layer.intermediate.dense(attended)
            injector = injectors.get(str(depth))
            if graph and injector:
                inner_states = injector.inject(inner_states, graph.nodes, graph.mentions[..., :length])
            activations = layer.intermediate.intermediate_act_fn(inner_states)
            if graph and injector:
                nodes = injector.propagate(activations, graph.nodes, graph.mentions[..., :length], graph.edges)
                graph = graph._replace(nodes=nodes)
            hidden_states = layer.output(activations, attended)
            yield hidden_states

    def _classify(self, hidden_states: Tensor, is_pretraining: bool) -> Tensor:
        hidden_states = hidden_states.to(self.get_input_embeddings().get_parameter("weight").dtype)
        pooler = getattr(self.backbone.base_model, "pooler", None)
        logits: Tensor = self.backbone.classifier(hidden_states if pooler is None else pooler(hidden_states))
        if not is_pretraining:
            return logits
        if self.heads is None:
            raise ValueError("Pre-training needs a model with pretraining_heads=True.")
        # A term that all classes share changes no probability, but distributed training wants a gradient everywhere.
        relations: Tensor = self.heads.relation(hidden_states[:, 0]) + 0 * logits
        return relations

    @staticmethod
    def _loss(logits: Tensor, labels: Tensor, group_ids: Tensor | None) -> Tensor:
        if group_ids is not None:
            members = torch.arange(len(labels), device=labels.device)[:, None] == group_ids
            logits = masked(logits.T.expand_as(members), members)
        elif labels.is_floating_point():
            return nn.functional.smooth_l1_loss(logits[:, 0], labels, reduction="sum")
        return nn.functional.cross_entropy(logits, labels, reduction="sum")


def _meant_by_node(reading: Reading, node_sense_ids: Any) -> Tensor:
    """A node counts as far as the senses that it rests on are meant: (batch, nodes)."""
    meant = nn.functional.pad(reading.meant, (1, 0), value=1.0)
    first, second = node_sense_ids.unbind(dim=-1)
    return meant.gather(1, first) * meant.gather(1, second)


def _show_names(tokens: Tokens, shown: Tensor, kept: Tensor, ghost_ids: Any, fading_ids: Any) -> Tokens:
    return tokens.with_ghosts(ghost_ids, shown.gather(1, ghost_ids[..., 3]), kept.gather(1, fading_ids))


def _by_query(logits: Tensor, group_ids: Tensor) -> Tensor:
    """(pairs, 1) to (queries, passages)."""
    rows = logits[group_ids.argsort(stable=True), 0].split(group_ids.bincount().tolist())
    return nn.utils.rnn.pad_sequence(list(rows), batch_first=True, padding_value=IGNORED)


def _attend(attention: Any, hidden_states: Tensor, bias: Tensor, length: int | None) -> Tensor:
    """Run a BERT attention block for the first `length` tokens, with a bias on the attention that each token gets."""
    own, asking = attention.self, hidden_states[:, :length]
    parts = own.query(asking), own.key(hidden_states), own.value(hidden_states)
    queries, keys, values = (split_heads(part, own.num_attention_heads) for part in parts)
    if queries.is_cpu and bias.requires_grad and queries.dtype == torch.bfloat16:  # torch would widen all three
        scores = queries * queries.size(-1) ** -0.5 @ keys.mT + bias[:, None, None].to(queries.dtype)
        attended = scores.softmax(dim=-1) @ values
    else:
        attended = attend_with_bias(queries, keys, values, bias[:, None, None])
    output: Tensor = attention.output(merge_heads(attended), asking)
    return output
