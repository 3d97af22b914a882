"""The `lattice-ner` pipeline."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import torch
from torch import Tensor

from latticework.configuration.flat import PAD_ID
from latticework.modeling.flat import FlatModel
from latticework.modeling.parts import Network
from latticework.pipelines.backends import Runtime
from latticework.pipelines.base import SORTED_BATCHES, LatticeworkPipeline, Request, batched
from latticework.pipelines.decoding.entity_types import checked_types, chosen_types
from latticework.pipelines.decoding.mentions import Mentions
from latticework.structures.lexicon.entries import Entry
from latticework.structures.lexicon.lexicon import Lexicon
from latticework.text.characters import fold_width, inner_gaps
from latticework.text.spans import Span, masked, overlapping, stitch
from latticework.text.tags import closes, continues, opens, tags_to_entities
from latticework.text.windows import has_clause_end, windows
from latticework.tokenization.base import pad_rows
from latticework.tokenization.collators.flat import FlatCollator
from latticework.tokenization.flat import BLANK_ID, FlatTokenizer

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 20_000_000
DECODED_BATCHES = 4  # the CRF takes so many at once: its steps are too small to cost more for it
BATCH_SCORES = 100_000  # of attention, for each thread of a CPU; more outgrow the cache and are slower
TABLE_SCORES = 150  # what a character's scores of relative positions weigh, beside those of its neighbours


@dataclass
class Document:
    """One request on its way through the pipeline."""

    text: str
    lexicon: Lexicon | None
    mentions: Mentions
    redacts: bool
    runtime: Runtime
    predicted: list[Span] = field(default_factory=list)
    read_up_to: int = 0

    @property
    def by_clause(self) -> bool:
        """Short windows are quicker. But an entry with a comma must stay whole."""
        return self.runtime.fast and not any(has_clause_end(self.text[slice(*span)]) for span in self.mentions.entries)


class Window(NamedTuple):
    document: Document
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


class FlatPipeline(LatticeworkPipeline):
    """Finds named entities in Chinese text of any length, helped by a lexicon that may change from call to call.

    >>> ner = pipeline("lattice-ner")
    >>> [(e["word"], e["entity_group"]) for e in ner("重庆人和药店开业了", lexicon={"人和药店": "ORG"})]
    [('重庆', 'LOC'), ('人和药店', 'ORG')]

    Each entity also has `start` and `end`, a `score` (the CRF's marginal probability of the span), the `id` of its
    entry, and its `evidence` (the lexicon words that lie on it). `types=` chooses the types, as a list or "all".
    """

    keywords = ("text", "lexicon", "types", "redact")
    default_batch_size = 64
    model: FlatModel
    tokenizer: FlatTokenizer  # type: ignore[assignment]
    Lexicon = Lexicon  # for those who run a checkpoint's own code, and so have no package to import it from

    def collator(self) -> FlatCollator:
        return FlatCollator(self.tokenizer)

    def convert(self, keyword: str, value: Any) -> Any:
        if keyword == "lexicon" and value is not None:
            return self.tokenizer.check_lexicon(value)
        if keyword == "redact" and not isinstance(value, bool | None):
            raise TypeError(f"redact must be true or false, not {value!r}.")
        return checked_types(value) if keyword == "types" else value

    def redact(self, text: Any, types: str | Iterable[str] | None = None, **kwargs: Any) -> Any:
        """Return the `text` with each entity replaced by its type in brackets, and those `entities`.

        By default the types are all personal ones and those that only the lexicon has. Other occurrences of a name that
        was found are masked too. The model misses some names, so this is no guarantee.
        """
        return self(text, types=types, redact=True, **kwargs)

    def save_pretrained(self, save_directory: str | PathLike[str], **kwargs: Any) -> None:
        if self._preprocess_params.get("lexicon"):
            logger.warning(
                "The lexicon that was given to pipeline() is left out, as it may be private. "
                "To save it with the model, give it to tokenizer.add_words()."
            )
        super().save_pretrained(save_directory, **kwargs)

    def preprocess(self, request: Request) -> Document:  # type: ignore[override]
        text, lexicon = request.get("text"), request.get("lexicon")
        if not isinstance(text, str):
            raise TypeError(f"A request needs a text, as a string, but got {type(text).__name__}.")
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Split it.")
        redacts = bool(request.get("redact"))
        listed_types = self.tokenizer.user_lexicon.types | (lexicon.types if lexicon else set())
        types = chosen_types(request.get("types"), self.model.config, listed_types, redacts)
        mentions = Mentions(text, self.tokenizer.find_entries(text, lexicon), types)
        return Document(text, lexicon, mentions, redacts, Runtime.of(request))

    def _forward(self, documents: list[Document], batch_size: int) -> list[Document]:  # type: ignore[override]
        network = self.network(documents[0].runtime)
        all_windows = (
            Window(document, *bounds) for document in documents for bounds in windows(document.text, document.by_clause)
        )
        for pool in batched(all_windows, batch_size * SORTED_BATCHES):
            by_length = sorted(range(len(pool)), key=lambda place: pool[place].end - pool[place].start)
            found: dict[int, list[Span]] = {}
            for places in batched(by_length, batch_size * DECODED_BATCHES):
                spans = self._tag([pool[place] for place in places], network, batch_size)
                found.update(zip(places, spans, strict=True))
            for place, (document, start, end) in enumerate(pool):
                stitch(document.predicted, found[place], start, document.read_up_to)
                document.read_up_to = end
        return documents

    def postprocess(self, document: Document) -> Any:  # type: ignore[override]
        if not document.redacts:
            return [self._entity(document, span) for span in document.mentions.settle(document.predicted)]
        spans = document.mentions.cover(document.predicted, self.tokenizer.fold(document.text))
        return {"text": masked(document.text, spans), "entities": [self._entity(document, span) for span in spans]}

    def _entity(self, document: Document, span: Span) -> dict[str, Any]:
        return {
            "entity_group": span.label,
            "word": document.text[span.start : span.end],
            "start": span.start,
            "end": span.end,
            "score": round(span.score, 6),
            "id": document.mentions.id_of(span),
            "evidence": list(self._evidence(document, span)),
        }

    def _tag(self, batch: Sequence[Window], network: Network, batch_size: int) -> list[list[Span]]:
        """Return the entities of each window, with offsets into its document."""
        lattices = [self.tokenizer.lattice(window.text, window.document.lexicon) for window in batch]
        input_ids = torch.from_numpy(pad_rows([lattice["input_ids"] for lattice in lattices]))
        mask = input_ids != PAD_ID
        chain = self.model.crf(self._logits(lattices, network, batch_size), mask, self._banned_tags(batch, input_ids))
        tag_ids = chain.best_tags()

        tags = self.model.config.tags
        entities = [
            (row, entity)
            for row, ids in enumerate(tag_ids.masked_fill(~mask, 0).tolist())
            for entity in tags_to_entities([tags[index] for index in ids])
        ]
        spans: list[list[Span]] = [[] for _ in batch]
        if entities:
            bounds = torch.tensor([(row, entity.start, entity.end) for row, entity in entities])
            scores = chain.span_probabilities(tag_ids, bounds).tolist()
            for (row, (start, end, label)), score in zip(entities, scores, strict=True):
                spans[row].append(Span(batch[row].start + start, batch[row].start + end, label, score))
        return spans

    def _logits(self, lattices: Sequence[dict[str, list[int]]], network: Network, batch_size: int) -> Tensor:
        """Run the network on lattices that are sorted by length."""
        lengths = [len(lattice["input_ids"]) for lattice in lattices]
        end = len(lattices)
        logits = torch.zeros(end, lengths[-1], len(self.model.config.tags), dtype=torch.double)
        room = BATCH_SCORES * torch.get_num_threads()
        while end:
            longest = lengths[end - 1]
            fitting = room // (longest * (longest + TABLE_SCORES)) if self.device.type == "cpu" else batch_size
            rows = max(1, min(batch_size, fitting, end))
            start = end - rows
            inputs = self.tokenizer.pad_lattices(lattices[start:end], "pt").to(self.device)
            [emissions] = network["tags"](**inputs)
            logits[start:end, :longest] = emissions.cpu()  # MPS has no float64
            end = start
        return logits

    def _banned_tags(self, batch: Sequence[Window], input_ids: Tensor) -> Tensor:
        """Rule out entities that begin or end on a blank or inside a Latin word, or that cross a forced span's edge."""
        # Gap i lies before character i.
        glued = torch.zeros(len(batch), input_ids.size(1) + 1, dtype=torch.bool)
        cut = torch.zeros_like(glued)
        for row, window in enumerate(batch):
            folded = fold_width(window.text)
            if gaps := inner_gaps(folded):
                glued[row, gaps] = True
            for span in overlapping(window.document.mentions.forced, window.start, window.end):
                cut[row, [max(span.start - window.start, 0), min(span.end - window.start, len(folded))]] = True

        blank = input_ids == BLANK_ID
        rules = ((blank | glued[:, :-1], opens), (blank | glued[:, 1:], closes), (cut[:, :-1], continues))
        tags = self.model.config.tags
        bans = [where[:, :, None] & torch.tensor([applies(tag) for tag in tags]) for where, applies in rules]
        return torch.stack(bans).any(dim=0)

    def _evidence(self, document: Document, span: Span) -> Iterator[dict[str, Any]]:
        name = document.text[span.start : span.end]
        words = self.tokenizer.find_words(name, document.lexicon)
        for word in sorted(words, key=lambda word: (word.start, -word.end, word.source)):
            start, end = span.start + word.start, span.start + word.end
            senses = document.mentions.entries.get((start, end), ()) if word.source == "user" else ()
            for sense in senses or [Entry(word.type)]:
                yield {
                    "word": document.text[start:end],
                    "start": start,
                    "end": end,
                    "type": sense.type,
                    "source": word.source,
                    "id": sense.id,
                }
