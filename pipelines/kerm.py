"""The `passage-rerank` pipeline."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from latticework.configuration.kerm import USED
from latticework.modeling.kerm import TEXT_INPUTS, KermModel
from latticework.modeling.parts import Network
from latticework.pipelines.backends import Runtime
from latticework.pipelines.base import SORTED_BATCHES, LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer, checked_number
from latticework.structures.graph.knowledge_graph import KnowledgeGraph, Triples, as_graph
from latticework.text.passages import sentence_windows
from latticework.tokenization.collators.kerm import KermCollator
from latticework.tokenization.kerm import NO_GRAPH, KermTokenizer
from latticework.tokenization.paths.expansion import expand, expanded_query, says_the_same
from latticework.tokenization.paths.meta_graph import Knowledge, Mentions, MetaGraph, Offer, Span
from latticework.tokenization.paths.report import used_paths

logger = logging.getLogger(__name__)

BATCH_TOKENS = 512  # for each thread of a CPU; a larger batch outgrows the cache and is slower
WINDOW = 3  # sentences of a passage that is too long to be read whole
LETTER, LATIN = re.compile(r"[^\W\d_]"), re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")

Row = dict[str, list[Any]]  # one encoded pair


class Window(NamedTuple):
    span: Span
    graph: MetaGraph
    row: Row


class Score(NamedTuple):
    logit: float
    meant: list[float]  # the probability of each sense that the pair was offered


@dataclass
class Passage:
    """A passage, with what its best window so far has earned."""

    given: str | Mapping[str, Any]
    score: float = -math.inf
    span: Span = (0, 0)
    paths: list[dict[str, Any]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.given if isinstance(self.given, str) else str(self.given["text"])


@dataclass
class Ranking:
    """One request on its way through the pipeline."""

    query: str
    passages: list[Passage]
    room: int  # for a passage, in tokens
    knowledge: Knowledge | None
    top_k: int | None
    min_probability: float
    window: int | None
    expand: bool
    runtime: Runtime
    in_query: Mentions


class KermPipeline(LatticeworkPipeline):
    """Ranks passages for a query, helped by a graph or a glossary that may change from call to call.

    >>> rerank = pipeline("passage-rerank")
    >>> passages = ["The speed limit is 50.", "A purchase order has a limit of $5,000."]
    >>> [best] = rerank("PO limit", passages, top_k=1, knowledge={"PO": "purchase order"})
    >>> best["corpus_id"], best["paths"][0]["triples"]
    (1, [['PO', 'synonym_of', 'purchase order']])

    Each result also has a `score` (a logit) with its `probability`, its `text` with the `start` and `end` of the part
    that earned the score, and the `passage` if that was given as a dict.
    """

    keywords = (
        "query",
        "passages",
        "top_k",
        "knowledge",
        "use_knowledge",
        "expand",
        "fast",
        "min_probability",
        "window",
    )
    model: KermModel
    tokenizer: KermTokenizer  # type: ignore[assignment]
    KnowledgeGraph = KnowledgeGraph  # for a checkpoint's own code, which has no package to import it from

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
        requests = [
            {"query": query, "passages": [passage], "top_k": None, "min_probability": None} for query, passage in items
        ]
        scores = [ranked["score"] for [ranked] in self(requests, batch_size=batch_size, **options)]
        return np.array(scores) if convert_to_numpy else scores

    score = predict

    def rank(
        self,
        query: str,
        documents: Iterable[str | Mapping[str, Any]],
        top_k: int | None = None,
        return_documents: bool = False,
        *,
        show_progress_bar: bool | None = None,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Return `corpus_id` and `score`, best first, as a `CrossEncoder` does; with `return_documents`, `text` too."""
        keys = ["corpus_id", "score", *["text"] * return_documents]
        request = {"query": query, "passages": documents} | ({} if top_k is None else {"top_k": top_k})
        return [{key: result[key] for key in keys} for result in self(request, **options)]

    def expand_query(self, query: str, knowledge: Triples | None = None) -> str:
        """Return the query for a first-stage search, followed by what its terms mean and by its names' neighbours.

        A sense that the context speaks against is left out.

        >>> pipeline("passage-rerank").expand_query("PTO limit", knowledge={"PTO": "paid time off"})
        'PTO limit paid time off'
        """
        if not isinstance(query, str):
            raise TypeError(f"A query is a string, not {type(query).__name__}.")
        self.tokenizer.room(query)
        known = self.tokenizer.knowledge(self._preprocess_params.get("knowledge") if knowledge is None else knowledge)
        graph = self.tokenizer.meta_graph(query, "", known, self.model.get_input_embeddings().weight)
        with self.inference():
            [score] = self._score_rows(self.network(), [self.tokenizer.encode_pair(query, "", graph)], 1)
        doubted: list[Offer] = [offer for offer, meant in zip(graph.offers, score.meant, strict=False) if meant < USED]
        return expanded_query(query, known, doubted)

    def collator(self) -> KermCollator:
        return KermCollator(self.tokenizer, word_vectors=self.model.backbone.get_input_embeddings().weight.detach())

    def convert(self, keyword: str, value: Any) -> Any:
        match keyword if value is not None else None:
            case "passages":
                return _checked_passages(value)
            case "top_k":
                return checked_integer(keyword, value, 0)
            case "window":
                return checked_integer(keyword, value, 1)
            case "min_probability":
                return checked_number(keyword, value, 0, 1)
            case "knowledge":
                return as_graph(value)
            case "use_knowledge" | "expand":
                return checked_flag(keyword, value)
        return value

    def preprocess(self, request: Request) -> Ranking:  # type: ignore[override]
        query, passages = request.get("query"), request.get("passages")
        if not isinstance(query, str):
            raise TypeError(f"A request needs a query, as a string, but got {type(query).__name__}.")
        if passages is None:
            raise ValueError("A query needs passages to rank: give passages=, a list of strings.")
        room = self.tokenizer.room(query)
        ignores_knowledge, rewords = request.get("use_knowledge") is False, request.get("expand")
        knowledge = None if ignores_knowledge else self.tokenizer.knowledge(request.get("knowledge"))
        return Ranking(
            query=query,
            passages=list(map(Passage, passages)),
            room=room,
            knowledge=knowledge,
            top_k=request.get("top_k"),
            min_probability=request.get("min_probability") or 0.0,
            window=request.get("window"),
            expand=not self.tokenizer.read_senses if rewords is None else rewords,
            runtime=Runtime.of(request),
            in_query=knowledge.recognize(query) if knowledge else {},
        )

    def _forward(self, rankings: list[Ranking], batch_size: int) -> list[Ranking]:  # type: ignore[override]
        network = self.network(rankings[0].runtime)
        if self.model.config.language == "en":
            _warn_of_other_scripts(rankings)
        pairs = ((ranking, passage) for ranking in rankings for passage in ranking.passages)
        windows = ((passage, window) for ranking, passage in pairs for window in self._windows(ranking, passage))
        for pool in batched(windows, batch_size * SORTED_BATCHES):
            scores = self._score_rows(network, [window.row for _, window in pool], batch_size)
            for (passage, window), score in zip(pool, scores, strict=True):
                if score.logit > passage.score:
                    passage.score = score.logit
                    passage.span = window.span
                    passage.paths = used_paths(window.graph, score.meant)
        return rankings

    def postprocess(self, ranking: Ranking) -> list[dict[str, Any]]:  # type: ignore[override]
        ranked = sorted(enumerate(ranking.passages), key=lambda item: -item[1].score)
        return [
            {
                "corpus_id": index,
                "score": round(passage.score, 6),
                "probability": probability(passage.score),
                "text": passage.text,
                "start": passage.span[0],
                "end": passage.span[1],
                "passage": None if isinstance(passage.given, str) else deepcopy(dict(passage.given)),
                "paths": passage.paths,
            }
            for index, passage in ranked[: ranking.top_k]
            if probability(passage.score) >= ranking.min_probability
        ]

    def _score_rows(self, network: Network, rows: Sequence[Row], batch_size: int) -> list[Score]:
        """Pairs that no knowledge touches run apart, on the backbone alone."""
        scores = [Score(0.0, [])] * len(rows)
        room = BATCH_TOKENS * torch.get_num_threads()
        for has_graph in (False, True):
            waiting = [place for place, row in enumerate(rows) if bool(row["entity_ids"]) == has_graph]
            waiting.sort(key=lambda place: length_of(rows[place]))
            while waiting:
                fitting = room // length_of(rows[waiting[-1]]) if self.device.type == "cpu" else batch_size
                size = max(1, min(batch_size, fitting))
                places, waiting = waiting[-size:], waiting[:-size]
                names = rows[0] if has_graph else TEXT_INPUTS
                batch = self.tokenizer.pad_pairs([{name: rows[place][name] for name in names} for place in places])
                logits, *sense_logits = network["knowledge" if has_graph else "backbone"](**batch.to(self.device))
                meant = sense_logits[0].float().sigmoid().tolist() if sense_logits else [[]] * size
                for place, logit, senses in zip(places, logits[:, 0].tolist(), meant, strict=False):
                    scores[place] = Score(logit, senses)
        return scores

    def _windows(self, ranking: Ranking, passage: Passage) -> Iterator[Window]:
        text = passage.text
        spans = self.tokenizer.window_spans(text, ranking.room)
        if ranking.window or len(spans) > 1:
            spans = [
                (start + first, start + last)
                for start, end in sentence_windows(text, ranking.window or WINDOW)
                for first, last in self.tokenizer.window_spans(text[start:end], ranking.room)
            ]
        first_spans = {text[slice(*span)]: span for span in reversed(spans)}  # else rounding would choose among repeats
        for part, span in reversed(first_spans.items()):
            yield from (Window(span, graph, row) for graph, row in self._encode(ranking, part))

    def _encode(self, ranking: Ranking, text: str) -> Iterator[tuple[MetaGraph, Row]]:
        """Yield what ties a text to the query, and the pair as the network reads it: in parts, if it outgrows one."""
        tokenizer, vectors = self.tokenizer, self.model.get_input_embeddings().weight
        if ranking.knowledge is None:
            yield NO_GRAPH, tokenizer.encode_pair(ranking.query, text)
            return
        graph = tokenizer.meta_graph(ranking.query, text, ranking.knowledge, vectors, ranking.in_query)
        if not ranking.expand:
            yield graph, tokenizer.encode_pair(ranking.query, text, graph)
            return
        query, reworded = expand(ranking.query, text, graph)
        is_unchanged = (query, reworded) == (ranking.query, text)
        for part in [text] if is_unchanged else tokenizer.windows(query, reworded):
            left = graph if is_unchanged else tokenizer.meta_graph(query, part, ranking.knowledge, vectors)
            telling = left._replace(paths=[path for path in left.paths if not says_the_same(path)])
            yield graph._replace(offers=left.offers, is_reworded=True), tokenizer.encode_pair(query, part, telling)


def probability(score: float) -> float:
    """Bring a logit to the range from 0 to 1. It is not calibrated."""
    return 1 / (1 + math.exp(min(-score, 700)))


def length_of(row: Row) -> int:
    return sum(len(row.get(name, ())) for name in ("input_ids", "ghost_ids", "meaning_ids"))


def _warn_of_other_scripts(rankings: Sequence[Ranking]) -> None:
    texts = (text for ranking in rankings for text in (ranking.query, *(passage.text for passage in ranking.passages)))
    for text in texts:
        if not text.isascii() and 2 * len(LATIN.findall(text)) < len(LETTER.findall(text)):
            logger.warning(
                "This checkpoint reads English, and most of %r is unknown to it, so the scores mean little. Load "
                'latticework.checkpoint("passage-rerank", "multilingual"), or give --model multilingual.',
                text[:30],
            )
            return


def _checked_passages(passages: object) -> list[Any]:
    if isinstance(passages, str | bytes | Mapping) or not isinstance(passages, Iterable):
        raise TypeError(f"passages must be a list of strings or dicts, not {type(passages).__name__}.")
    passages = list(passages)
    for index, passage in enumerate(passages):
        if not isinstance(passage.get("text") if isinstance(passage, Mapping) else passage, str):
            raise TypeError(f'A passage is a string, or a dict with a string under "text", but passage {index} is not.')
    return passages
