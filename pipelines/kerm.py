"""The `passage-rerank` pipeline."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latticework.modeling.kerm import KermModel
from latticework.modeling.layers.int8 import is_supported, quantize
from latticework.pipelines.base import SORTED_BATCHES, LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer
from latticework.structures.graph.knowledge_graph import KnowledgeGraph, as_graph
from latticework.tokenization.collators.kerm import KermCollator
from latticework.tokenization.kerm import NO_GRAPH, KermTokenizer
from latticework.tokenization.paths.expansion import expand, says_the_same
from latticework.tokenization.paths.meta_graph import Knowledge, Mentions, Path

BATCH_TOKENS = 1536  # on a CPU, a larger batch outgrows the cache and is slower

Row = dict[str, list[Any]]  # one encoded pair


@dataclass
class Passage:
    given: str | Mapping[str, Any]
    score: float = -float("inf")
    paths: list[Path] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.given if isinstance(self.given, str) else str(self.given["text"])


@dataclass
class Ranking:
    """One request on its way through the pipeline."""

    query: str
    passages: list[Passage]
    knowledge: Knowledge | None
    top_k: int | None
    expand: bool
    fast: bool
    in_query: Mentions


class KermPipeline(LatticeworkPipeline):
    """Ranks passages for a query, helped by a graph or a glossary that may change from call to call.

    >>> rerank = pipeline("passage-rerank")
    >>> passages = ["The speed limit is 50.", "A purchase order has a limit of $5,000."]
    >>> [best] = rerank("PO limit", passages, top_k=1, knowledge={"PO": "purchase order"})
    >>> best["corpus_id"], best["paths"]
    (1, [{'triples': [['PO', 'synonym_of', 'purchase order']]}])

    Each result also has a `score` (a logit), its `text`, and the `passage` if that was given as a dict.
    """

    keywords = ("query", "passages", "top_k", "knowledge", "use_knowledge", "expand", "fast")
    model: KermModel
    tokenizer: KermTokenizer  # type: ignore[assignment]
    KnowledgeGraph = KnowledgeGraph  # for a checkpoint's own code, which has no package to import it from
    _int8: tuple[object, KermModel] | None = None  # with the state of the weights that it was made from

    def predict(  # type: ignore[override]
        self,
        pairs: Iterable[Sequence[str]],
        batch_size: int | None = None,
        *,
        convert_to_numpy: bool = False,
        show_progress_bar: bool | None = None,
        **options: Any,
    ) -> Any:
        """Return the score of each (query, passage) pair, in order; of one pair, its score alone.

        The two flags are those that callers of a `CrossEncoder` pass. There is no progress bar.
        """
        items: list[Any] = list(pairs)
        if len(items) == 2 and all(isinstance(text, str) for text in items):
            return self.predict([items], batch_size, **options)[0]
        if any(isinstance(pair, str) or not isinstance(pair, Sized) or len(pair) != 2 for pair in items):
            raise TypeError("Expected pairs of a query and a passage.")
        requests = [{"query": query, "passages": [passage], "top_k": None} for query, passage in items]
        scores = [ranked["score"] for [ranked] in self(requests, batch_size=batch_size, **options)]
        return np.array(scores) if convert_to_numpy else scores

    score = predict

    def __getstate__(self) -> dict[str, Any]:
        """Packed 8-bit weights cannot be pickled. A copy packs its own."""
        return vars(self) | {"_int8": None}

    def collator(self) -> KermCollator:
        return KermCollator(self.tokenizer, word_vectors=self.model.backbone.get_input_embeddings().weight.detach())

    def convert(self, keyword: str, value: Any) -> Any:
        match keyword if value is not None else None:
            case "passages":
                return _checked_passages(value)
            case "top_k":
                return checked_integer(keyword, value, 0)
            case "knowledge":
                return as_graph(value)
            case "use_knowledge" | "expand" | "fast":
                return checked_flag(keyword, value)
        return value

    def preprocess(self, request: Request) -> Ranking:  # type: ignore[override]
        query, passages = request.get("query"), request.get("passages")
        if not isinstance(query, str):
            raise TypeError(f"A request needs a query, as a string, but got {type(query).__name__}.")
        if passages is None:
            raise ValueError("A query needs passages to rank: give passages=, a list of strings.")
        knowledge = (
            None if request.get("use_knowledge") is False else self.tokenizer.knowledge(request.get("knowledge"))
        )
        flags = request.get("expand") is not False, bool(request.get("fast")) and is_supported(self.device)
        in_query = knowledge.recognize(query) if knowledge else {}
        return Ranking(query, list(map(Passage, passages)), knowledge, request.get("top_k"), *flags, in_query)

    def _forward(self, rankings: list[Ranking], batch_size: int) -> list[Ranking]:  # type: ignore[override]
        for fast in {ranking.fast for ranking in rankings}:
            model = self._fast_model() if fast else self.model
            pairs = ((ranking, passage) for ranking in rankings if ranking.fast == fast for passage in ranking.passages)
            windows = ((passage, row) for ranking, passage in pairs for row in self._rows(ranking, passage))
            for pool in batched(windows, batch_size * SORTED_BATCHES):
                scores = self._score_rows(model, [row for _, row in pool], batch_size)
                for (passage, _), score in zip(pool, scores, strict=True):
                    passage.score = max(passage.score, score)
        return rankings

    def postprocess(self, ranking: Ranking) -> list[dict[str, Any]]:  # type: ignore[override]
        ranked = sorted(enumerate(ranking.passages), key=lambda item: -item[1].score)
        return [
            {
                "corpus_id": index,
                "score": round(passage.score, 6),
                "text": passage.text,
                "passage": None if isinstance(passage.given, str) else deepcopy(dict(passage.given)),
                "paths": [{"triples": [list(edge.triple) for edge in path.edges]} for path in passage.paths],
            }
            for index, passage in ranked[: ranking.top_k]
        ]

    def _fast_model(self) -> KermModel:
        """Return a copy with 8-bit layers. It is made again once the weights have changed."""
        weights = list(self.model.parameters())
        state = [(weight.data_ptr(), weight.is_inference() or weight._version) for weight in weights]
        if self._int8 is None or self._int8[0] != state:
            copy = deepcopy(self.model, {id(weight): weight for weight in weights})
            quantize(copy.backbone.base_model.encoder)
            self._int8 = state, copy
        return self._int8[1]

    def _score_rows(self, model: KermModel, rows: Sequence[Row], batch_size: int) -> list[float]:
        scores, waiting = [0.0] * len(rows), sorted(range(len(rows)), key=lambda place: len(rows[place]["input_ids"]))
        while waiting:
            fitting = BATCH_TOKENS // len(rows[waiting[-1]]["input_ids"]) if self.device.type == "cpu" else batch_size
            size = max(1, min(batch_size, fitting))
            places, waiting = waiting[-size:], waiting[:-size]
            logits = model(**self.tokenizer.pad_pairs([rows[place] for place in places]).to(self.device)).logits
            for place, score in zip(places, logits[:, 0].tolist(), strict=True):
                scores[place] = score
        return scores

    def _rows(self, ranking: Ranking, passage: Passage) -> list[Row]:
        """Encode each window of a passage, and record its paths on the way."""
        query, text, knowledge, tokenizer = ranking.query, passage.text, ranking.knowledge, self.tokenizer
        vectors = self.model.backbone.get_input_embeddings().weight
        graph = (
            NO_GRAPH if knowledge is None else tokenizer.meta_graph(query, text, knowledge, vectors, ranking.in_query)
        )
        passage.paths, rows = graph.paths, []
        if ranking.expand:
            query, text = expand(query, text, graph)
        for window in tokenizer.windows(query, text):
            if knowledge is not None and passage.paths and (query, window) != (ranking.query, passage.text):
                graph = tokenizer.meta_graph(query, window, knowledge, vectors)
            left = [path for path in graph.paths if not (ranking.expand and says_the_same(path))]
            rows.append(tokenizer.encode_pair(query, window, graph._replace(paths=left)))
        return rows


def _checked_passages(passages: object) -> list[Any]:
    if isinstance(passages, str | bytes | Mapping) or not isinstance(passages, Iterable):
        raise TypeError(f"passages must be a list of strings or dicts, not {type(passages).__name__}.")
    passages = list(passages)
    for index, passage in enumerate(passages):
        if not isinstance(passage.get("text") if isinstance(passage, Mapping) else passage, str):
            raise TypeError(f'A passage is a string, or a dict with a string under "text", but passage {index} is not.')
    return passages
