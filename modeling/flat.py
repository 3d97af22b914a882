"""FLAT: Chinese NER using a Flat-Lattice Transformer (Li, Yan, Qiu and Huang, ACL 2020).

A sentence's characters and all lexicon words found in it form one sequence of spans. The spans attend to each other
by relative position alone, and a CRF tags the characters.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedConfig
from transformers import initialization as init
from transformers.utils.generic import ModelOutput

from latticework.configuration.base import IGNORED
from latticework.configuration.flat import PAD_ID, UNKNOWN_ID, FlatConfig
from latticework.modeling.base import LatticeworkModel, SharedDropout, with_stock_options
from latticework.modeling.layers.attention import rows_of
from latticework.modeling.layers.crf import IMPOSSIBLE, LinearChain
from latticework.modeling.layers.span_attention import Relations, SpanAttention, SpanPositions
from latticework.modeling.parts import Part, integers
from latticework.text.tags import OUTSIDE, continues, goes_on, may_follow

EMBEDDING_STD = 0.25


class TokenEmbedding(nn.Embedding):
    """An embedding that, in training, now and then takes a token for unknown, so that new ones are no surprise."""

    def __init__(self, vocab_size: int, width: int, dropout: float) -> None:
        super().__init__(vocab_size, width, padding_idx=PAD_ID)
        self.dropout = dropout

    def forward(self, ids: Tensor) -> Tensor:
        if self.training:
            ids = ids.masked_fill(torch.rand(ids.shape, device=ids.device) < self.dropout, UNKNOWN_ID)
        return super().forward(ids)


class CharacterEmbeddings(nn.Module):
    def __init__(self, config: FlatConfig, encoder_size: int) -> None:
        super().__init__()
        self.characters = TokenEmbedding(config.vocab_size, config.character_size, config.character_dropout)
        self.bigrams = TokenEmbedding(config.bigram_vocab_size, config.bigram_size, config.bigram_dropout)
        self.dropout = SharedDropout(config.embedding_dropout)
        self.projection = nn.Linear(config.character_size + config.bigram_size + encoder_size, config.hidden_size)

    def forward(self, input_ids: Tensor, bigram_ids: Tensor, encoded: Tensor | None) -> Tensor:
        parts = [self.characters(input_ids), self.bigrams(bigram_ids)]
        if encoded is not None:
            parts.append(encoded * EMBEDDING_STD)
        characters: Tensor = self.projection(self.dropout(torch.cat(parts, dim=-1)))
        return characters


class WordEmbeddings(nn.Module):
    """A word is its identity plus its type. The type alone speaks for a user's word that training never saw."""

    def __init__(self, config: FlatConfig) -> None:
        super().__init__()
        self.words = TokenEmbedding(config.word_vocab_size, config.word_size, config.word_dropout)
        self.types = nn.Embedding(config.num_word_types, config.hidden_size)
        self.dropout = SharedDropout(config.embedding_dropout)
        self.projection = nn.Linear(config.word_size, config.hidden_size)

    def forward(self, word_ids: Tensor, word_type_ids: Tensor) -> Tensor:
        words: Tensor = self.projection(self.dropout(self.words(word_ids))) + self.types(word_type_ids)
        return words


def word_roles(heads: Tensor, tails: Tensor, word_mask: Tensor, length: int) -> Tensor:
    """Tell whether each character is the first, an inner or the last one of each word: (batch, length, 3, words)."""
    positions = torch.arange(length, device=heads.device)[:, None]
    heads, tails = (ends.masked_fill(~word_mask, -1)[:, None] for ends in (heads, tails))
    is_inner = (heads < positions) & (positions < tails)
    return torch.stack([positions == heads, is_inner, positions == tails], dim=2)


class WordMarks(nn.Module):
    """Tells each character which words begin at it, run through it and end at it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, 3 * width, bias=False)

    def forward(self, words: Tensor, roles: Tensor) -> Tensor:
        marks: Tensor = self.projection(words).unflatten(2, (3, words.size(2))).transpose(1, 2)
        return roles.flatten(2).to(marks.dtype) @ marks.flatten(1, 2)


class FlatLayer(nn.Module):
    def __init__(self, config: FlatConfig) -> None:
        super().__init__()
        self.residual = config.residual
        self.attention = SpanAttention(config.hidden_size, config.num_attention_heads)
        self.attention_norm = nn.LayerNorm(config.hidden_size)
        self.feed_forward = nn.Sequential(
            nn.Linear(config.hidden_size, config.intermediate_size),
            nn.ReLU(inplace=True),
            nn.Linear(config.intermediate_size, config.hidden_size),
        )
        self.feed_forward_norm = nn.LayerNorm(config.hidden_size)
        self.dropout = SharedDropout(config.hidden_dropout)

    def forward(self, hidden_states: Tensor, spans: Tensor, relations: Relations, span_mask: Tensor) -> Tensor:
        attended = self.attention(hidden_states, spans, relations, span_mask)
        hidden_states = self.attention_norm(self._add(hidden_states, attended))
        output: Tensor = self.feed_forward_norm(self._add(hidden_states, self.feed_forward(hidden_states)))
        return output

    def _add(self, hidden_states: Tensor, update: Tensor) -> Tensor:
        dropped: Tensor = self.dropout(update)
        return hidden_states + dropped if self.residual else dropped


class FlatCrf(nn.Module):
    """Learned transitions between BMES tags. Ill-formed sequences have no probability."""

    def __init__(self, tags: list[str]) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)))
        self.never_next = [[not may_follow(previous, tag) for tag in tags] for previous in tags]
        self.never_first = [continues(tag) for tag in tags]
        self.never_last = [goes_on(tag) for tag in tags]

    def forward(self, logits: Tensor, mask: Tensor, banned: Tensor | None = None) -> LinearChain:
        """Return the distribution over tags, on the device of `logits`. `banned` rules out further (position, tag)."""
        positions = torch.arange(mask.size(1), device=mask.device)[:, None]
        is_first, is_last = positions == 0, positions == mask.sum(dim=1)[:, None, None] - 1
        ruled_out = (is_first & mask.new_tensor(self.never_first)) | (is_last & mask.new_tensor(self.never_last))
        if banned is not None:
            ruled_out |= banned
        # The softmax changes no probability, but keeps the sums along a sentence small and so precise.
        emissions = logits.log_softmax(dim=-1).masked_fill(ruled_out, IMPOSSIBLE)
        transitions = self.transitions.to(logits.device).to(logits.dtype)  # in two steps, as MPS has no float64
        transitions = transitions.masked_fill(mask.new_tensor(self.never_next), IMPOSSIBLE)
        return LinearChain(emissions, transitions, mask)


@dataclass
class FlatOutput(ModelOutput):
    """`loss` is the negative log-likelihood per character; `logits` (batch, length, tags) are the CRF's emissions."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None  # of the characters, before the first layer and after each


class FlatModel(LatticeworkModel):
    """FLAT with its CRF. With `config.encoder_config`, a pretrained encoder reads the characters too: BERT + FLAT."""

    config: FlatConfig
    base_model_prefix = "flat"
    accepts_loss_kwargs = True
    _supports_sdpa = True

    def __init__(self, config: FlatConfig) -> None:
        super().__init__(config)
        self.encoder, encoder_size = None, 0
        if isinstance(config.encoder_config, PreTrainedConfig):
            self.encoder, encoder_size = AutoModel.from_config(config.encoder_config), config.encoder_config.hidden_size
            if hasattr(self.encoder, "pooler"):
                self.encoder.pooler = None  # it would get no gradient, which distributed training refuses
        has_conventions = config.num_conventions > 1
        self.character_embeddings = CharacterEmbeddings(config, encoder_size)
        self.word_embeddings = WordEmbeddings(config)
        self.word_marks = WordMarks(config.hidden_size) if config.mark_words else None
        self.conventions = nn.Embedding(config.num_conventions, config.hidden_size) if has_conventions else None
        self.embedding_norm = nn.LayerNorm(config.hidden_size)
        self.positions = SpanPositions(config.hidden_size, config.max_distance)
        self.layers = nn.ModuleList(FlatLayer(config) for _ in range(config.num_hidden_layers))
        self.dropout = SharedDropout(config.hidden_dropout)
        self.classifier = nn.Linear(config.hidden_size, len(config.tags))
        self.crf = FlatCrf(config.tags)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
        elif isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=EMBEDDING_STD)
        elif isinstance(module, SpanAttention | FlatCrf):
            for parameter in module.parameters(recurse=False):
                init.zeros_(parameter)

    def get_input_embeddings(self) -> nn.Module:
        return self.character_embeddings.characters

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        bigram_ids: Tensor,
        word_ids: Tensor,
        word_type_ids: Tensor,
        word_heads: Tensor,
        word_tails: Tensor,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        encoder_positions: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        allowed_tags: Tensor | None = None,
        convention_ids: Tensor | None = None,
    ) -> FlatOutput:
        """Score the tags of a batch, as `FlatTokenizer` or `FlatCollator` gives it.

        The first three inputs and `labels` are (batch, length); those on words are (batch, words), with inclusive
        heads and tails. `encoder_positions` (batch, length) points each character at its token in the encoder's input.
        Where a text is labelled in part, the loss is taken over all sequences of `allowed_tags` (batch, length, tags).
        `convention_ids` (batch,) says by which convention each text is labelled; by default, the first.
        """
        mask, word_mask = attention_mask.bool(), word_ids != PAD_ID
        encoded = self._encode(encoder_input_ids, encoder_attention_mask, encoder_positions)
        characters = self.character_embeddings(input_ids, bigram_ids, encoded)
        words = self.word_embeddings(word_ids, word_type_ids)
        roles = word_roles(word_heads, word_tails, word_mask, mask.size(1))
        if self.word_marks is not None:
            characters = characters + self.word_marks(words, roles)
        if self.conventions is not None:
            convention_ids = torch.zeros_like(input_ids[:, 0]) if convention_ids is None else convention_ids
            characters = characters + self.conventions(convention_ids)[:, None]

        positions = torch.arange(mask.size(1), device=mask.device).expand_as(mask)
        hidden_states = self._attend(
            spans=self.embedding_norm(torch.cat([characters, words], dim=1)),
            heads=torch.cat([positions, word_heads], dim=1),
            tails=torch.cat([positions, word_tails], dim=1),
            span_mask=torch.cat([mask, word_mask], dim=1),
            length=mask.size(1),
        )
        logits = self.classifier(self.dropout(hidden_states[-1]))
        if self.config.open_hints:
            logits = self._confine_to_hints(logits, roles, word_type_ids)
        if labels is None:
            return FlatOutput(logits=logits, hidden_states=hidden_states)

        with torch.autocast(logits.device.type, enabled=False):
            chain = self.crf(logits.float(), mask)
            if allowed_tags is None:
                log_likelihood = chain.log_probability(labels.clamp(min=0)).sum()
            else:
                log_likelihood = chain.log_probability_within(allowed_tags).sum()
        count = (labels != IGNORED).sum() if num_items_in_batch is None else num_items_in_batch
        return FlatOutput(loss=-log_likelihood / count, logits=logits, hidden_states=hidden_states)

    def parts(self) -> dict[str, Part]:
        """All but the CRF."""
        inputs = dict.fromkeys(["input_ids", "attention_mask", "bigram_ids"], integers("batch", "length"))
        inputs |= dict.fromkeys(["word_ids", "word_type_ids", "word_heads", "word_tails"], integers("batch", "words"))
        if self.encoder is not None:
            inputs |= dict.fromkeys(["encoder_input_ids", "encoder_attention_mask"], integers("batch", "tokens"))
            inputs["encoder_positions"] = integers("batch", "length")
        return {"tags": Part(lambda **batch: (self(**batch, return_dict=True).logits,), inputs, ("logits",))}

    def _confine_to_hints(self, logits: Tensor, roles: Tensor, word_type_ids: Tensor) -> Tensor:
        """Allow the last label, "this entry is meant", only on entries of the last word type, which is for any type."""
        is_hint = word_type_ids == self.config.num_word_types - 1
        first, inner, last = roles.unbind(dim=2)  # each (batch, length, words)
        by_tag = torch.cat([first & ~last, inner, last & ~first, first & last], dim=1)  # B, M, E, S
        counts = by_tag.to(logits.dtype) @ is_hint[..., None].to(logits.dtype)
        fits = counts.view(roles.size(0), 4, roles.size(1)).mT > 0
        ruled_out = nn.functional.pad(~fits, (logits.size(-1) - fits.size(-1), 0))
        return logits.masked_fill(ruled_out, IMPOSSIBLE)

    def _encode(self, input_ids: Tensor | None, mask: Tensor | None, positions: Tensor | None) -> Tensor | None:
        if self.encoder is None:
            return None
        if positions is None:
            raise ValueError("This model has an encoder, but its input lacks the encoder_* tensors.")
        states: Tensor = self.encoder(input_ids=input_ids, attention_mask=mask).last_hidden_state
        return rows_of(states, positions)

    def _attend(
        self, spans: Tensor, heads: Tensor, tails: Tensor, span_mask: Tensor, length: int
    ) -> tuple[Tensor, ...]:
        """Run the layers. Return the states of the first `length` spans, the characters, at each depth."""
        states = [spans[:, :length]]
        # Only characters go on to the CRF, so words have nothing to ask in the last layer.
        full_layers = len(self.layers) - 1 if self.config.update_words else 0
        if full_layers:
            relations = self.positions(heads, tails, spans.size(1))
            for layer in self.layers[:full_layers]:
                spans = layer(spans, spans, relations, span_mask)
                states.append(spans[:, :length])

        characters, words = spans[:, :length], spans[:, length:]
        relations = self.positions.of_characters(heads, tails, length)
        for layer in self.layers[full_layers:]:
            characters = layer(characters, torch.cat([characters, words], dim=1), relations, span_mask)
            states.append(characters)
        return tuple(states)


class FlatForTokenClassification(FlatModel):
    """FLAT for code that takes the argmax of `logits` and reads BIO labels, as `pipeline("token-classification")` does.

    The logits are the CRF's log-marginals. Each tag keeps its id, but is named B- if it opens an entity and I- if it
    continues one. A label stands for all tags of its name, and may be -100 at any character.
    """

    stock_task = "token-classification"

    def __init__(self, config: FlatConfig) -> None:
        names = [tag if tag == OUTSIDE else f"{'I' if continues(tag) else 'B'}-{tag[2:]}" for tag in config.tags]
        config.id2label = dict(enumerate(names))
        config.label2id = {name: names.index(name) for name in names}
        super().__init__(config)
        self.namesakes = [[name == other for other in names] for name in names]

    @with_stock_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        bigram_ids: Tensor,
        word_ids: Tensor | None = None,
        word_type_ids: Tensor | None = None,
        word_heads: Tensor | None = None,
        word_tails: Tensor | None = None,
        encoder_input_ids: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        encoder_positions: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        lexicon_ids: Tensor | None = None,
    ) -> FlatOutput:
        """`lexicon_ids` are the `word_ids` on their way through the stock pipeline, which has its own of that name."""
        if not input_ids.size(1):  # an empty text
            return FlatOutput(logits=torch.zeros(len(input_ids), 0, len(self.namesakes), device=input_ids.device))
        words = lexicon_ids if word_ids is None else word_ids, word_type_ids, word_heads, word_tails
        encoder = encoder_input_ids, encoder_attention_mask, encoder_positions
        options: dict[str, Any] = {"output_hidden_states": True, "return_dict": True}
        output = super().forward(input_ids, attention_mask, bigram_ids, *words, *encoder, **options)
        logits = self.crf(output.logits.float(), attention_mask.bool()).log_marginals()
        if labels is None:
            return FlatOutput(logits=logits, hidden_states=output.hidden_states)

        is_labelled = labels != IGNORED
        meant = is_labelled.new_tensor(self.namesakes)[labels[is_labelled]]  # (labelled characters, tags)
        log_likelihood = logits[is_labelled].masked_fill(~meant, IMPOSSIBLE).logsumexp(dim=-1).sum()
        count = is_labelled.sum() if num_items_in_batch is None else num_items_in_batch
        return FlatOutput(loss=-log_likelihood / count, logits=logits, hidden_states=output.hidden_states)
