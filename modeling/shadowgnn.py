"""ShadowGNN: Graph Projection Neural Network for Text-to-SQL Parser (Chen et al., NAACL 2021).

A pretrained encoder reads the question and the schema's names. Projection layers restate the question in terms of a
nameless copy of the schema, relation-aware layers join the two, and a decoder derives the query.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import AutoModel
from transformers import initialization as init
from transformers.utils.generic import ModelOutput

from latticework.configuration.base import IGNORED
from latticework.configuration.shadowgnn import EDGES, MATCHES, ShadowGnnConfig
from latticework.modeling.base import LatticeworkModel, SharedDropout, with_stock_options
from latticework.modeling.layers.action_decoder import START, ActionDecoder, Memory
from latticework.modeling.layers.attention import RelationLayer, masked
from latticework.modeling.layers.graph_projection import Graph, ProjectionLayer
from latticework.modeling.parts import Part, integers

EMBEDDING_STD = 0.5
MARKS_OF_PIECE = 3  # its kind, its link and its role
MARK_SCALE = 0.04  # brings marks to below the size of a pretrained encoder's own embeddings


class LinkPrior(nn.Embedding):
    """A learned score for each label of schema linking. It starts as the strength of the match."""

    def __init__(self, links: list[str]) -> None:
        super().__init__(len(links), 1)
        self.strengths = [[0.7 * MATCHES.index(link.split(": ")[1])] for link in links]


@dataclass
class ShadowGnnOutput(ModelOutput):
    """`loss` is per action; `logits` (batch, steps, actions) need the steps; `memory` lets the decoder go on alone.

    `gaps` (batch, words) are the logits that a word asks for what the database lacks.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    memory: Memory | None = None
    best_action_ids: Tensor | None = None  # (batch, steps): the choice after each prefix of the given actions
    usage: Tensor | None = None  # (batch, nodes), without actions: the logit that the query needs a node
    hidden_states: tuple[Tensor, ...] | None = None  # of words and nodes, before the relation layers and after each
    gaps: Tensor | None = None


class ShadowGnnModel(LatticeworkModel):
    """ShadowGNN with its decoder."""

    config: ShadowGnnConfig
    base_model_prefix = "shadowgnn"
    accepts_loss_kwargs = True
    _supports_sdpa = True

    def __init__(self, config: ShadowGnnConfig) -> None:
        super().__init__(config)
        width, depth = config.hidden_size, config.num_projection_layers
        self.encoder = AutoModel.from_config(config.encoder_config)
        self.encoder.pooler = None  # it would get no gradient, which distributed training refuses
        self.marks = nn.Embedding(len(config.marks), self.encoder.get_input_embeddings().embedding_dim)
        self.projection = nn.Sequential(
            SharedDropout(config.hidden_dropout), nn.Linear(self.encoder.config.hidden_size, width), nn.LayerNorm(width)
        )
        self.node_types = nn.Embedding(len(config.marks), width) if depth and config.abstract_schema else None
        self.prior = LinkPrior(config.links) if depth else None
        self.projection_layers = nn.ModuleList(ProjectionLayer(config, layer == depth - 1) for layer in range(depth))
        sizes = width, config.intermediate_size, config.num_attention_heads, len(config.relations)
        self.relation_layers = nn.ModuleList(
            RelationLayer(*sizes, config.hidden_dropout) for _ in range(config.num_relation_layers)
        )
        self.norm = nn.LayerNorm(width)
        self.usage_head = nn.Linear(width, 1)
        self.gap_head = nn.Linear(width, 1) if config.format_version > 1 else None
        self.decoder = ActionDecoder(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=0.5 * module.in_features**-0.5)
        elif isinstance(module, LinkPrior):
            init.copy_(module.weight, torch.tensor(module.strengths))
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=EMBEDDING_STD)

    def get_input_embeddings(self) -> nn.Module:
        embeddings: nn.Module = self.encoder.get_input_embeddings()
        return embeddings

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        owner_ids: Tensor,
        mark_ids: Tensor,
        word_mask: Tensor,
        node_type_ids: Tensor,
        link_ids: Tensor,
        relation_ids: Tensor,
        step_ids: Tensor | None = None,
        action_ids: Tensor | None = None,
        allowed: Tensor | None = None,
        labels: Tensor | None = None,
        usage_labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        gap_labels: Tensor | None = None,
    ) -> ShadowGnnOutput:
        """Encode a batch from `ShadowGnnTokenizer`, and score its actions if it is from `ShadowGnnCollator`.

        The first four inputs run over word pieces. `owner_ids` gives each its place in the memory, counted from 1.
        `gap_labels` mark, in a question without an answer, the words of which at least one is to blame.
        """
        word_mask, node_mask = word_mask.bool(), node_type_ids != 0
        mask, sizes = torch.cat([word_mask, node_mask], dim=1), [word_mask.size(1), node_mask.size(1)]
        words, nodes = self._read(input_ids, attention_mask, owner_ids, mark_ids, sum(sizes)).split(sizes, dim=1)
        if self.prior is not None:
            graph = self._graph(word_mask, node_mask, relation_ids, self.prior(link_ids).squeeze(-1))
            words, nodes = self._project(words, nodes, node_type_ids, graph)
        states: tuple[Tensor, ...] = (torch.cat([words, nodes], dim=1),)
        for layer in self.relation_layers:
            states += (layer(states[-1], relation_ids, mask[:, None]),)
        hidden_states = self.norm(states[-1])

        usage = self.usage_head(hidden_states[:, sizes[0] :]).squeeze(-1)
        prior = nn.functional.pad(0.5 * nn.functional.logsigmoid(usage), (sizes[0], 0))
        memory = self.decoder.memorize(hidden_states, prior, relation_ids, mask)
        gaps = None if self.gap_head is None else self.gap_head(hidden_states[:, : sizes[0]]).squeeze(-1).float()
        if step_ids is None or action_ids is None or allowed is None:
            usage = usage.masked_fill(~node_mask, IGNORED)
            return ShadowGnnOutput(memory=memory, usage=usage, hidden_states=states, gaps=gaps)

        previous = nn.functional.pad(action_ids[:, :-1], (1, 0), value=START)
        logits = masked(self.decoder(memory, previous, step_ids)[0].float(), allowed)
        if labels is None:
            return ShadowGnnOutput(logits=logits, best_action_ids=logits.argmax(dim=-1), hidden_states=states)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")
        if usage_labels is not None:
            is_labelled = usage_labels != IGNORED
            targets = usage_labels[is_labelled].to(usage.dtype)
            missed = nn.functional.binary_cross_entropy_with_logits(usage[is_labelled], targets, reduction="sum")
            loss = loss + self.config.usage_weight * missed
        if gaps is not None and gap_labels is not None:
            loss = loss + self.config.gap_weight * _gap_loss(gaps, gap_labels, word_mask)
        count = (labels != IGNORED).sum().clamp(min=1) if num_items_in_batch is None else num_items_in_batch
        return ShadowGnnOutput(loss / count, logits, best_action_ids=logits.argmax(dim=-1), hidden_states=states)

    def parts(self) -> dict[str, Part]:
        """All that runs once for a question. It gives the decoder's `Memory`, then `usage` and any `gaps`."""

        def encode(**batch: Tensor) -> tuple[Tensor, ...]:
            output = self(**batch, return_dict=True)
            return *output.memory, output.usage, *([] if output.gaps is None else [output.gaps])

        inputs = dict.fromkeys(["input_ids", "attention_mask", "owner_ids"], integers("batch", "pieces")) | {
            "mark_ids": integers("batch", "pieces", MARKS_OF_PIECE),
            "word_mask": integers("batch", "words"),
            "node_type_ids": integers("batch", "nodes"),
            "link_ids": integers("batch", "words", "nodes"),
            "relation_ids": integers("batch", "words + nodes", "words + nodes"),
        }
        outputs = *(f"memory_{field}" for field in Memory._fields), "usage", *["gaps"] * (self.gap_head is not None)
        return {"encoder": Part(encode, inputs, outputs)}

    def _read(self, input_ids: Tensor, mask: Tensor, owner_ids: Tensor, mark_ids: Tensor, size: int) -> Tensor:
        """Run the encoder, and return the mean of each word's and each node's pieces."""
        embeddings = self.encoder.get_input_embeddings()(input_ids) + MARK_SCALE * self.marks(mark_ids).sum(dim=2)
        pieces = self.encoder(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state
        owns = (torch.arange(1, size + 1, device=mask.device)[:, None] == owner_ids[:, None]).to(pieces.dtype)
        pooled: Tensor = self.projection(owns / owns.sum(dim=-1, keepdim=True).clamp(min=1) @ pieces)
        return pooled

    def _graph(self, word_mask: Tensor, node_mask: Tensor, relation_ids: Tensor, prior: Tensor) -> Graph:
        words = word_mask.size(1)
        edge_ids = relation_ids.new_tensor([self.config.relations.index(edge) for edge in EDGES])
        edges = (relation_ids[:, None, words:, words:] == edge_ids[:, None, None]).to(prior.dtype)
        adjacency = edges / edges.sum(dim=-1, keepdim=True).clamp(min=1)
        return Graph(word_mask, node_mask, relation_ids[:, :words, :words], adjacency, prior)

    def _project(self, words: Tensor, semantic: Tensor, node_type_ids: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
        abstract = semantic if self.node_types is None else self.node_types(node_type_ids)
        for layer in self.projection_layers:
            words, semantic, abstract = layer(words, semantic, abstract, graph)
        if not self.config.abstract_schema:
            return words, semantic
        return words, semantic + 0.5 * abstract if self.config.keep_semantic_schema else abstract


def _gap_loss(gaps: Tensor, labels: Tensor, word_mask: Tensor) -> Tensor:
    """Multiple-instance learning: a question with an answer has no gap, and one without has some among its suspects."""
    suspects = labels == 1
    has_gap = suspects.any(dim=1)
    considered = torch.where(has_gap[:, None], suspects, word_mask)
    any_gap = masked(gaps, considered).logsumexp(dim=1)
    losses = nn.functional.binary_cross_entropy_with_logits(any_gap, has_gap.to(gaps.dtype), reduction="none")
    return losses[labels[:, 0] != IGNORED].sum()
