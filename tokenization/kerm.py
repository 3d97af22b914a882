"""KERM's tokenizer: a query, a passage and a graph become word pieces and a meta-graph."""

import json
from collections.abc import Mapping, Sequence
from itertools import starmap
from threading import Lock
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer
from torch import Tensor
from transformers import BatchEncoding, PreTrainedTokenizerBase
from transformers.utils.hub import cached_file

from latticework.configuration.kerm import BRIDGE_FEATURES, FETCH_OPTIONS, MENTION_FEATURES, PAIR_FEATURES, KermConfig
from latticework.structures.graph.knowledge_graph import KnowledgeGraph, Triples, as_graph
from latticework.text.words import without_surrogates
from latticework.tokenization.base import LatticeworkTokenizer, pad_rows
from latticework.tokenization.paths.features import Features, SenseFeatures
from latticework.tokenization.paths.meta_graph import SENTENCE, Knowledge, Mentions, MetaGraph, Span, key_sentence
from latticework.tokenization.paths.senses import Text, offers

WIDTHS = {  # the inputs with three axes, and the least size of the last
    "node_name_ids": 1,
    "edge_name_ids": 1,
    "edge_ids": 4,
    "bridge_ids": 4,
    "bridge_features": BRIDGE_FEATURES,
    "ghost_ids": 4,
    "site_ids": 2,
    "sense_ids": 3,
    "sense_features": MENTION_FEATURES + PAIR_FEATURES,
    "meaning_ids": 5,
    "node_sense_ids": 2,
}
LONGEST_PIECE = 16  # characters: a query that has more for each token of the backbone is first checked by its start
NO_GRAPH = MetaGraph([], {}, {})

_ADDING_TRIPLES = Lock()


class KermTokenizer(LatticeworkTokenizer):
    """The backbone's tokenizer with a built-in graph. Use `from_pretrained` to load one and `create` to make one.

    Args:
        max_hops: The length of the longest path.
        use_key_sentence: Whether only the passage's sentence that is closest to the query counts, as in the paper.
        inject_built_in: Whether the network also reads the paths that have no edge of a user's.
        read_senses: Whether terms are offered their glossary entries. It must agree with the model's config.
    """

    config_class = KermConfig
    vocab_files_names = {  # noqa: RUF012
        "tokenizer_file": "tokenizer.json",
        "graph_file": "graph.bin.gz",
        "user_graph_file": "user_graph.json",
    }

    def __init__(
        self,
        max_hops: int = 2,
        use_key_sentence: bool = False,
        inject_built_in: bool = True,
        graph: KnowledgeGraph | None = None,
        read_senses: bool = False,
        **kwargs: Any,
    ) -> None:
        files = {key: kwargs.pop(key, None) for key in ("graph_file", "user_graph_file")}
        super().__init__(
            max_hops=max_hops,
            use_key_sentence=use_key_sentence,
            inject_built_in=inject_built_in,
            read_senses=read_senses,
            **kwargs,
        )
        self.max_hops = max_hops
        self.use_key_sentence = use_key_sentence
        self.inject_built_in = inject_built_in
        self.read_senses = read_senses
        self.graph = self.read_structure(files, "graph_file", KnowledgeGraph.from_bytes) if graph is None else graph
        own = self.read_structure(files, "user_graph_file", json.loads) if files["user_graph_file"] else []
        self.user_graph = KnowledgeGraph(own)
        self.backend_tokenizer.no_padding()
        self.backend_tokenizer.no_truncation()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a tokenizer. If the checkpoint only names the backbone that has its vocabulary, fetch that."""
        source = pretrained_model_name_or_path
        options = {name: kwargs[name] for name in FETCH_OPTIONS if name in kwargs}
        place = {name: kwargs[name] for name in ("revision", "subfolder") if name in kwargs}
        config, _ = KermConfig.get_config_dict(source, **options, **place)
        if config.get("fetch_vocabulary"):
            path = cached_file(
                config["backbone_name"], "tokenizer.json", revision=config["backbone_revision"], **options
            )
            kwargs["tokenizer_file"] = path
        return super().from_pretrained(source, *args, **kwargs)

    @classmethod
    def create(cls, pretrained: PreTrainedTokenizerBase, graph: KnowledgeGraph, **options: Any) -> Self:
        special = {name: getattr(pretrained, name) for name in ("pad_token", "mask_token", "unk_token")}
        backend = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
        options.setdefault("model_max_length", min(pretrained.model_max_length, 512))
        return cls(graph=graph, tokenizer_object=backend, **special, **options)

    def __call__(
        self,
        query: str | Sequence[str] | Sequence[Sequence[str]] | None = None,
        passage: str | Sequence[str] | None = None,
        knowledge: Triples | None = None,
        return_tensors: str | None = None,
        word_vectors: Tensor | None = None,
        *,
        text: Any = None,
        text_pair: Any = None,
        padding: bool | str = True,
        truncation: bool | str | None = True,
        max_length: int | None = None,
        return_offsets_mapping: bool = False,
    ) -> BatchEncoding:
        """Encode a list of pairs, or queries and their passages, as a padded batch. One query serves all passages.

        `text` and `text_pair` are the stock names of the two. Without a `max_length`, a passage that does not fit the
        backbone ends with its first window.
        """
        known, limit = self.knowledge(knowledge), self.length_limit(truncation, max_length, padding)
        pairs = _pairs(text if query is None else query, text_pair if passage is None else passage)
        if limit is not None and max_length is None:
            pairs = [(first, self.windows(first, second)[0]) for first, second in pairs]
        elif limit is not None:
            pairs = [self._truncated(*pair, limit, truncation) for pair in pairs]
        rows = [self.encode_pair(*pair, self.meta_graph(*pair, known, word_vectors)) for pair in pairs]
        batch = self.pad_pairs(rows, None)
        if return_offsets_mapping:
            batch["offset_mapping"] = np.zeros((*batch["input_ids"].shape, 2), dtype=np.int64)
            for offsets, encoding in zip(batch["offset_mapping"], starmap(self._encode, pairs), strict=True):
                offsets[: len(encoding)] = encoding.offsets
        return BatchEncoding(batch.data, tensor_type=return_tensors)

    def add_triples(self, triples: Triples) -> None:
        """Add facts that last: they serve every later call and are saved in `user_graph.json`."""
        added = as_graph(triples)
        with _ADDING_TRIPLES:
            self.user_graph = KnowledgeGraph(list(dict.fromkeys([*self.user_graph, *added])))

    def structure_files(self) -> dict[str, bytes]:
        return {"graph_file": self.graph.to_bytes(), "user_graph_file": json.dumps(list(self.user_graph)).encode()}

    def knowledge(self, triples: Triples | None = None) -> Knowledge:
        return Knowledge(
            [*([] if triples is None else [as_graph(triples)]), self.user_graph], self.graph, self.max_hops
        )

    def pieces(self, text: str) -> list[int]:
        return self._encode(f" {text}", add_special_tokens=False).ids or [self.unk_token_id]

    def room(self, query: str) -> int:
        """Return how many tokens of a passage fit beside a query. A huge query is refused by its start alone."""
        for text in dict.fromkeys([query[: LONGEST_PIECE * self.model_max_length], query]):
            room = self.model_max_length - len(self._encode(text, ""))
            if room < self.model_max_length // 4:
                size = f"{'' if text == query else 'over '}{self.model_max_length - room}"
                raise ValueError(f"The query has {size} tokens, and leaves no room for a passage.")
        return int(room)

    def windows(self, query: str, passage: str) -> list[str]:
        return [passage[start:end] for start, end in self.window_spans(passage, self.room(query))]

    def window_spans(self, passage: str, room: int) -> list[Span]:
        """Cut a passage of more than `room` tokens into parts that overlap by a quarter."""
        most_tokens = len(passage) + 1 if passage.isascii() else 3 * len(passage.encode(errors="replace"))
        if most_tokens <= room:
            return [(0, len(passage))]
        offsets = self._encode(passage, add_special_tokens=False).offsets
        if len(offsets) <= room:
            return [(0, len(passage))]
        room -= room // 16  # a word that is cut in two may take more pieces
        starts = [*range(0, len(offsets) - room, room - room // 4), len(offsets) - room]
        return [(offsets[start][0], offsets[start + room - 1][1]) for start in starts]

    def meta_graph(
        self,
        query: str,
        passage: str,
        knowledge: Knowledge,
        word_vectors: Tensor | None = None,
        in_query: Mentions | None = None,
    ) -> MetaGraph:
        """`word_vectors`, the backbone's input embeddings, find a key sentence. `in_query` may be known already."""
        if self.read_senses and not self.inject_built_in and not any(knowledge.own):
            return NO_GRAPH
        in_query = knowledge.recognize(query) if in_query is None else in_query
        if not in_query and not self.read_senses:
            return NO_GRAPH
        if self.use_key_sentence and (sentences := list(SENTENCE.finditer(passage))):
            if word_vectors is None:
                raise ValueError("To choose a key sentence, the tokenizer needs word_vectors: the input embeddings.")
            vectors = [word_vectors[self.pieces(text)] for text in (query, *(match[0] for match in sentences))]
            best = sentences[key_sentence(vectors[0], vectors[1:])]
            passage = " " * best.start() + best[0]
        graph = knowledge.connect(in_query, knowledge.recognize(passage))
        if not self.read_senses:
            return graph
        paths = [path for path in graph.paths if path.is_own or self.inject_built_in]
        offered = offers(Text(query, in_query), Text(passage, graph.in_passage), knowledge)
        return graph._replace(paths=paths, offers=offered)

    def encode_pair(self, query: str, passage: str, graph: MetaGraph = NO_GRAPH) -> dict[str, list[Any]]:
        paths = [path for path in graph.paths if self.inject_built_in or path.is_own]
        layout = SenseFeatures if self.read_senses else Features
        return layout(self._encode(query, passage), self.pieces, self.graph).add(graph._replace(paths=paths))

    def encode_first(
        self, query: str, passage: str, knowledge: Knowledge, word_vectors: Tensor | None = None
    ) -> dict[str, list[Any]]:
        window = self.windows(query, passage)[0]
        return self.encode_pair(query, window, self.meta_graph(query, window, knowledge, word_vectors))

    def pad_pairs(self, rows: Sequence[Mapping[str, list[Any]]], return_tensors: str | None = "pt") -> BatchEncoding:
        """Pad with zeros; but names with -1, as a backbone may give the id 0 to a real token. No axis is left empty."""
        batch: dict[str, Any] = {}
        for name in rows[0]:
            column = [row[name] for row in rows]
            if name in WIDTHS:
                width = max([WIDTHS[name], *(len(item) for items in column for item in items)])
                shape, is_real = (len(rows), max(1, *map(len, column)), width), name.endswith("features")
                filler = -1 if "name" in name else 0
                batch[name] = np.full(shape, filler, dtype=np.float32 if is_real else np.int64)
                for target, items in zip(batch[name], column, strict=True):
                    if items:
                        target[: len(items)] = [item + [filler] * (width - len(item)) for item in items]
            else:
                batch[name] = pad_rows([items or [0] for items in column], self.pad_token_id * (name == "input_ids"))
        return BatchEncoding(batch, tensor_type=return_tensors)

    def _truncated(self, query: str, passage: str, limit: int, strategy: bool | str | None) -> tuple[str, str]:
        """Cut the texts themselves, so that the graph is that of what is left. By default the longer one gives way."""
        room = limit - self.backend_tokenizer.num_special_tokens_to_add(is_pair=True)
        first, second = (self._encode(text, add_special_tokens=False).offsets for text in (query, passage))
        shares = {"only_first": room - len(second), "only_second": len(first)}
        for_query = min(len(first), shares.get(str(strategy), max(room - len(second), room // 2)))
        if not 0 <= for_query <= room:
            raise ValueError(f"With truncation={strategy!r}, the pair does not fit into max_length={limit}.")

        def cut(text: str, offsets: list[tuple[int, int]], size: int) -> str:
            return text[: offsets[size][0]].rstrip() if size < len(offsets) else text

        return cut(query, first, for_query), cut(passage, second, room - for_query)

    def _encode(self, text: str, pair: str | None = None, add_special_tokens: bool = True) -> Any:
        pair = pair and without_surrogates(pair)
        return self.backend_tokenizer.encode(without_surrogates(text), pair, add_special_tokens=add_special_tokens)


def _pairs(queries: Any, passages: Any) -> list[tuple[str, str]]:
    if passages is None:
        if not queries or any(isinstance(pair, str) or len(pair) != 2 for pair in queries):
            raise TypeError("Give a query and its passages, or a list of pairs.")
        return list(map(tuple, queries))
    passages = [passages] if isinstance(passages, str) else passages
    return list(zip([queries] * len(passages) if isinstance(queries, str) else queries, passages, strict=True))
