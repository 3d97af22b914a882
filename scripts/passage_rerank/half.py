"""A KERM whose encoder computes in bfloat16: three times as quick on a CPU with AMX, for training and for screening."""

from collections.abc import Iterator
from copy import deepcopy

from torch import Tensor, nn

from latticework import KermModel, KermPipeline
from latticework.modeling.kerm import Graph, Tokens

UNSEEN = -12.0  # a token with a lower bias gets no attention worth computing
STEP = 4  # of lengths: each new shape costs a compilation


class PackedKerm(KermModel):
    """A pair and its two kinds of ghost are each padded to the longest of the batch. This closes the gaps."""

    def _encode(self, tokens: Tokens, graph: Graph | None, whole: bool) -> Iterator[Tensor]:
        is_unseen = tokens.bias < UNSEEN
        longest = int((~is_unseen).sum(dim=1).max())
        kept = is_unseen.argsort(dim=1, stable=True)[:, : longest + -longest % STEP]
        tokens = Tokens(tokens.ids.take_along_dim(kept[..., None], dim=1), tokens.bias.gather(1, kept))
        if graph is not None:
            graph = graph._replace(mentions=graph.mentions.take_along_dim(kept[:, None], dim=2))
        return super()._encode(tokens, graph, whole)


def in_half_precision(model: KermModel) -> KermModel:
    """Return a copy that shares all weights but those of the backbone's encoder."""
    encoder: nn.Module = model.backbone.base_model.encoder
    shared = set(model.parameters()) - set(encoder.parameters())
    copy: KermModel = deepcopy(model, {id(weight): weight for weight in shared}).eval()
    copy.backbone.base_model.encoder.bfloat16()
    copy.__class__ = PackedKerm
    return copy


def quick(pipeline: KermPipeline) -> KermPipeline:
    return KermPipeline(model=in_half_precision(pipeline.model), tokenizer=pipeline.tokenizer, device="cpu")
