"""KERM: Incorporating Explicit Knowledge in Pre-trained Language Models for Passage Re-ranking (Dong et al., 2022).

A cross-encoder reads a query and a passage. In some of its layers, the entities of the paths between the two enter the
feed-forward block at their mentions, and exchange what they find there along those paths.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification
from transformers import initialization as init
from transformers.utils.generic import ModelOutput
from transformers.utils.hub import cached_file

from latticework.configuration.base import IGNORED
from latticework.configuration.kerm import EDGE_KINDS, SENTENCE_RELATIONS, KermConfig
from latticework.hub.model_card import base_model_of
from latticework.modeling.base import LatticeworkModel, with_stock_options
from latticework.modeling.layers.attention import attend_with_bias, masked, merge_heads, split_heads
from latticework.modeling.layers.injector import GATE_BIAS, Edges, GateOutput, Injection, KnowledgeInjector, NameGates

FETCH_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies")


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
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    scores: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class KermModel(LatticeworkModel):
    """KERM on a BERT-style backbone. A pair without a path gets exactly the backbone's score."""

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
        self.injectors = nn.ModuleDict(
            {
                str(d): KnowledgeInjector(width, sizes.intermediate_size, config.num_rounds, d == depths[-1])
                for d in depths
            }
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
            path = Path(str(cached_file(name, "model.safetensors", **options)))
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
        self.config.backbone_name = self.config.backbone_hash = None
        self.config.base_model = self.config.base_model or base_model_of(name)

    def get_input_embeddings(self) -> nn.Module:
        embeddings: nn.Module = self.backbone.get_input_embeddings()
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
        if isinstance(module, GateOutput):
            init.constant_(module.bias, GATE_BIAS)
        elif module is self.edge_kinds:
            init.normal_(module.weight)

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        mention_ids: Tensor,
        fading_ids: Tensor,
        node_name_ids: Tensor,
        entity_ids: Tensor,
        edge_name_ids: Tensor,
        edge_ids: Tensor,
        bridge_ids: Tensor,
        bridge_features: Tensor,
        ghost_ids: Tensor,
        group_ids: Tensor | None = None,
        labels: Tensor | None = None,
        masked_word_ids: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        output_hidden_states: bool = False,
    ) -> KermOutput:
        """Score a batch of pairs, as `KermTokenizer` or `KermCollator` gives it. The loss is per label.

        With `group_ids`, the query of each pair, `labels` holds each query's relevant pair. With `masked_word_ids` it
        holds each pair's sentence relation. Otherwise it holds the scores to reproduce.
        """
        nodes = self._embed(self.entities, entity_ids, node_name_ids)
        heads, tails, kinds, relation_ids = edge_ids.unbind(dim=-1)
        relations = self._embed(self.relations, relation_ids, edge_name_ids) + self.edge_kinds(kinds)
        edges = Edges(heads, tails, relations, kinds != 0)

        positions = torch.arange(input_ids.size(1), device=input_ids.device).expand_as(input_ids)
        tokens = torch.stack([input_ids, positions, token_type_ids], dim=-1)
        bias = masked(nodes.new_zeros(input_ids.shape), attention_mask.bool())
        if self.gates is not None:
            shown, kept = self.gates(nodes, edges, bridge_ids, bridge_features)
            bias = torch.cat([bias + kept.gather(1, fading_ids), shown.gather(1, ghost_ids[..., 3])], dim=1)
            tokens = torch.cat([tokens, ghost_ids[..., :3]], dim=1)
        mention_ids = nn.functional.pad(mention_ids, (0, tokens.size(1) - mention_ids.size(1)))
        mentions = torch.arange(1, nodes.size(1) + 1, device=nodes.device)[:, None] == mention_ids[:, None]
        is_pretraining = masked_word_ids is not None
        whole = is_pretraining or output_hidden_states
        states = []
        for hidden_states in self._encode(tokens, bias, nodes, mentions.to(nodes.dtype), edges, whole):
            if output_hidden_states:
                states.append(hidden_states[:, : input_ids.size(1)])

        logits = self._classify(hidden_states, is_pretraining)
        scores = logits if group_ids is None else _by_query(logits, group_ids)
        if labels is None:
            return KermOutput(logits=logits, scores=scores, hidden_states=tuple(states))
        loss = self._loss(logits.float(), labels, group_ids)
        if masked_word_ids is not None and self.heads is not None:
            embeddings = self.backbone.get_input_embeddings().weight
            loss = loss + self.heads.word_loss(hidden_states, embeddings, masked_word_ids)
        count = len(labels) if num_items_in_batch is None else num_items_in_batch
        return KermOutput(loss / count, logits, scores, tuple(states))

    def _embed(self, table: nn.Module, ids: Tensor, name_ids: Tensor) -> Tensor:
        is_learnt = isinstance(table, nn.Embedding)
        vectors: Tensor = table(ids) if is_learnt else table(self.backbone.get_input_embeddings(), name_ids)
        return vectors

    def _encode(
        self, tokens: Tensor, bias: Tensor, nodes: Tensor, mentions: Tensor, edges: Edges, whole: bool
    ) -> Iterator[Tensor]:
        """Yield the backbone's states at each depth. Unless the `whole` sequence is wanted, the last are `[CLS]`'s."""
        base = self.backbone.base_model
        ids, positions, types = tokens.unbind(dim=-1)
        positions = positions + getattr(base.embeddings, "padding_idx", -1) + 1  # RoBERTa counts from its padding
        positions = positions.clamp(max=base.config.max_position_embeddings - 1)
        embeddings = base.embeddings(input_ids=ids, token_type_ids=types, position_ids=positions)
        hidden_states: Tensor = getattr(base, "embeddings_project", nn.Identity())(embeddings)
        yield hidden_states
        injectors = dict(self.injectors.items()) if torch.is_grad_enabled() or mentions.any() else {}  # else they add 0
        for depth, layer in enumerate(base.encoder.layer):
            length = None if whole or depth + 1 < len(base.encoder.layer) else 1
            attended = _attend(layer.attention, hidden_states, bias, length)
            inner_states = layer.intermediate.dense(attended)
            injector: Any = injectors.get(str(depth))
            if injector is not None:
                inner_states = injector.inject(inner_states, nodes, mentions[..., :length])
            activations = layer.intermediate.intermediate_act_fn(inner_states)
            if injector is not None:
                nodes = injector.propagate(activations, nodes, mentions[..., :length], edges)
            hidden_states = layer.output(activations, attended)
            yield hidden_states

    def _classify(self, hidden_states: Tensor, is_pretraining: bool) -> Tensor:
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


def _by_query(logits: Tensor, group_ids: Tensor) -> Tensor:
    """(pairs, 1) to (queries, passages)."""
    rows = logits[group_ids.argsort(stable=True), 0].split(group_ids.bincount().tolist())
    return nn.utils.rnn.pad_sequence(list(rows), batch_first=True, padding_value=IGNORED)


def _attend(attention: Any, hidden_states: Tensor, bias: Tensor, length: int | None) -> Tensor:
    """Run a BERT attention block for the first `length` tokens, with a bias on the attention that each token gets."""
    own, asking = attention.self, hidden_states[:, :length]
    parts = own.query(asking), own.key(hidden_states), own.value(hidden_states)
    queries, keys, values = (split_heads(part, own.num_attention_heads) for part in parts)
    attended = attend_with_bias(queries, keys, values, bias[:, None, None])
    output: Tensor = attention.output(merge_heads(attended), asking)
    return output
