"""Reads knowledge beside a pair. Is an entry meant where its term stands, and does it meet the other text? Does what
the passage says of one end of a path hold for the other?

Entries are judged by how close their words are to those of the texts, and never by which words they are. So what is
learnt holds for any glossary.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from latticework.configuration.kerm import BRIDGE_FEATURES, MENTION_FEATURES, PAIR_FEATURES, USED
from latticework.modeling.layers.attention import rows_of
from latticework.modeling.layers.injector import Offset, one_hot

POWERS = (1, 2, 4)  # of a cosine: the first counts related words too, and the last hardly any but the same word
FITS = 2 * len(POWERS) + 3  # numbers that say how well an entry fits a text
FIT_SCALE = 4.0  # brings them to the size of the other features
STEP_FEATURES = 6  # of a path's first or last edge
TINY, UNSEEN = 1e-4, 1e-12


class Words(NamedTuple):
    vectors: Tensor  # (..., width), of length 1
    weights: Tensor  # (...), low for words that say little


class WordReader(nn.Module):
    """Prepares the backbone's input embeddings for comparing words."""

    def __init__(self, word_size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(word_size)
        self.salience = nn.Linear(word_size, 1)

    def forward(self, embeddings: Tensor) -> Words:
        embeddings = self.norm(embeddings)
        vectors = nn.functional.normalize(embeddings, dim=-1, eps=TINY)
        return Words(vectors, self.salience(embeddings)[..., 0].sigmoid())


class Senses(NamedTuple):
    """The entries that a batch's terms may stand for. A site is a term's mentions of one spelling in one text."""

    sides: Tensor  # (batch, senses): 1 in the query, 2 in the passage, 0 for padding
    sites: Tensor
    features: Tensor  # (batch, senses, features)
    token_sides: Tensor  # (batch, length)
    token_sites: Tensor
    owners: Tensor  # (batch, pieces): the sense of each piece of an expansion or a definition, from 1
    parts: Tensor  # 0 in an expansion, 1 in a definition

    @property
    def mentions(self) -> Tensor:
        """(batch, senses, length)"""
        return (self.sites[..., None] == self.token_sites[:, None]) & (self.sides[..., None] > 0)

    @property
    def pieces(self) -> Tensor:
        """(batch, senses, pieces)"""
        return one_hot(self.owners, self.sides.size(1))


class Reading(NamedTuple):
    logits: Tensor  # (batch, senses): that the sense is meant
    meant: Tensor  # as a probability, and 0 for padding and for a sense that is not used
    states: Tensor  # (batch, senses, width)


class SenseReader(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.choice = nn.Sequential(nn.Linear(MENTION_FEATURES + FITS, width), nn.GELU(), Offset(width, [1.0]))
        self.evidence = nn.Sequential(nn.Linear(MENTION_FEATURES + PAIR_FEATURES + 2 * FITS + 2, width), nn.GELU())

    def forward(self, pair: Words, meanings: Words, senses: Senses) -> Reading:
        words, word_weights = pair
        pieces, piece_weights = meanings
        is_own = senses.sides[..., None] == senses.token_sides[:, None]  # (batch, senses, length)
        is_other = ~is_own & (senses.token_sides[:, None] > 0)
        entries = senses.pieces * piece_weights[:, None]
        context, other = ((region & ~senses.mentions) * word_weights[:, None] for region in (is_own, is_other))
        closeness = (pieces @ words.mT).relu()  # (batch, pieces, length)
        reach = (senses.pieces.to(words.dtype) @ closeness**3).clamp(max=1)  # how far a sense covers each token
        centres = entries @ pieces

        def fit(text: Tensor) -> Tensor:
            """`text` weighs the tokens for each sense. Return (batch, senses, FITS)."""
            is_read = senses.pieces.mT.to(text.dtype) @ text > 0  # (batch, pieces, length)
            nearest = (closeness * is_read).amax(dim=-1)[:, None]
            by_part = [entries * (senses.parts == part)[:, None] for part in (0, 1)]
            fits = [_mean(weights, nearest**power) for weights in by_part for power in POWERS]
            fits.append((entries * nearest.square()).amax(dim=-1))
            fits.append(_mean(text, reach))
            fits.append(nn.functional.cosine_similarity(centres, text @ words, dim=-1, eps=TINY))
            return FIT_SCALE * torch.stack(fits, dim=-1)

        # Only the term's own text says what it means. Else a passage could talk a query into any sense.
        features = senses.features.to(words.dtype)
        own_fit = fit(context)
        logits = self.choice(torch.cat([features[..., :MENTION_FEATURES], own_fit], dim=-1))[..., 0]
        are_rivals = senses.sites[..., None] == senses.sites[:, None]
        lead = ((logits[:, None] - logits[..., None]) * are_rivals).amax(dim=-1)
        logits = logits - lead
        meant = logits.sigmoid() * (senses.sides > 0)
        if not self.training:  # even a little attention to a wrong meaning can lift a passage
            meant = meant * (meant >= USED)

        # What counts most is a word of the other text that the entry has, and the term's own text lacks.
        is_across = senses.token_sides[..., None] + senses.token_sides[:, None] == 3
        found = ((words @ words.mT).relu() * is_across).amax(dim=-1)  # (batch, length)
        news = _mean(other, (reach - found[:, None].square()).relu())
        evidence = torch.cat([features, own_fit, fit(other), FIT_SCALE * news[..., None], meant[..., None]], dim=-1)
        return Reading(logits, meant, self.evidence(evidence))


class PathReader(nn.Module):
    """Judges a path by its relations. What holds for a thing's class or owner holds for it, unlike what holds for its
    rival; unless the query asks for the rival."""

    def __init__(self, word_size: int, width: int) -> None:
        super().__init__()
        self.carrying = nn.Linear(word_size, 1)
        self.evidence = nn.Sequential(nn.Linear(BRIDGE_FEATURES + 2 * STEP_FEATURES + 1, width), nn.GELU())

    def carries(self, names: Words) -> Tensor:
        """Return the logit that a fact carries over along each relation, from its name's pieces."""
        logits: Tensor = self.carrying(names.vectors.sum(dim=-2))[..., 0]
        return logits

    def forward(
        self, pair: Words, token_sides: Tensor, names: Words, kinds: Tensor, bridge_ids: Tensor, features: Tensor
    ) -> Tensor:
        """`names` (batch, edges, pieces) and `kinds` are those of the edges. Return (batch, bridges, width)."""
        closeness = (names.vectors @ pair.vectors[:, None].mT).relu()  # (batch, edges, pieces, length)
        steps = [2 * self.carries(names).sigmoid() - 1, (kinds % 2).to(closeness.dtype)]
        for side in (1, 2):
            nearest = (closeness * (token_sides == side)[:, None, None]).amax(dim=-1).square()
            steps += [FIT_SCALE * _mean(names.weights, nearest), FIT_SCALE * (names.weights * nearest).amax(dim=-1)]
        first, last = bridge_ids[..., 2:].unbind(dim=-1)
        ends = [rows_of(torch.stack(steps, dim=-1), edge) for edge in (first, last)]
        relations = nn.functional.normalize(names.vectors.sum(dim=-2), dim=-1, eps=TINY)
        likeness = (rows_of(relations, first) * rows_of(relations, last)).sum(dim=-1, keepdim=True)  # as of siblings
        states: Tensor = self.evidence(torch.cat([features.to(closeness.dtype), *ends, likeness], dim=-1))
        return states


class MeaningGates(nn.Module):
    """Decides how far a sense's expansion and definition are shown at its term, and how far the term is faded out.

    Like `NameGates`, they are biases on the attention that tokens receive. A sense that is not meant changes nothing.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.output = Offset(width, [2.0, 0.0, 0.0])

    def forward(self, reading: Reading, senses: Senses) -> tuple[Tensor, Tensor]:
        """Return the log-weights of the entries' pieces, and of the pair's tokens."""
        show, fade = self.output(reading.states).split([2, 1], dim=-1)
        doubt = reading.meant.float().clamp(min=UNSEEN).log().to(show.dtype)
        by_part = nn.functional.logsigmoid(show) + doubt[..., None]
        by_part = nn.functional.pad(by_part.flatten(1), (2, 0), value=torch.finfo(by_part.dtype).min)
        shown = by_part.gather(1, 2 * senses.owners + senses.parts)
        faded = (reading.meant[..., None].float() * fade.float().sigmoid() * senses.mentions).amax(dim=1)
        return shown, torch.log1p(-faded * (1 - TINY)).to(shown.dtype)


def _mean(weights: Tensor, values: Tensor) -> Tensor:
    return (weights * values).sum(dim=-1) / (weights.sum(dim=-1) + TINY)
