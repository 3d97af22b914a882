"""The `tree-generation` pipeline."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from latticework.modeling.iterative_expansion import IterativeExpansionModel
from latticework.pipelines.backends import Runtime
from latticework.pipelines.base import LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer, checked_number
from latticework.pipelines.generation.candidates import Candidate, grow_candidates, likeliest_plan, ranked
from latticework.pipelines.generation.controls import Controls, read_controls
from latticework.pipelines.generation.draws import NucleusSampler
from latticework.pipelines.generation.plans import read_sentences
from latticework.pipelines.generation.reader import Reader
from latticework.pipelines.generation.rescorer import Rescorer
from latticework.pipelines.generation.sampling import Growth, Sampler
from latticework.pipelines.generation.scoring import score_words
from latticework.structures.tree.parser import PARSER
from latticework.structures.tree.treebank import to_conllu, to_text
from latticework.structures.tree.trees import MAX_WORDS, Node
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator
from latticework.tokenization.iterative_expansion import IterativeExpansionTokenizer

MAX_SEQUENCES = 100_000
MAX_BEST_OF = 1024
RESCORED = 16  # candidates, if a rescorer comes without `best_of`
MAX_MISSES = 200  # unusable candidates in a row, after which a request is given up


@dataclass
class Generation:
    """One request on its way through the pipeline."""

    controls: Controls
    size: int
    seed: int
    unique: bool
    best_of: int
    rescorer: Rescorer | None
    runtime: Runtime
    results: list[dict[str, Any]] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)
    texts: set[str] = field(default_factory=set)
    rivals: list[Candidate] = field(default_factory=list)  # for the next result
    misses: int = 0

    def missing_growths(self) -> Iterator[Growth]:
        for number in islice(self.numbers, self.size - len(self.results)):
            for rival in range(self.best_of):
                random = np.random.default_rng([self.seed, number, rival] if rival else [self.seed, number])
                yield Growth(self.controls, NucleusSampler(random, self.controls.temperature, self.controls.top_p))

    def add(self, candidate: Candidate) -> None:
        self.rivals.append(candidate)
        if len(self.rivals) == self.best_of:
            self._choose(self.rivals)
            self.rivals = []

    def _choose(self, rivals: list[Candidate]) -> None:
        """Keep the best that obeys all controls and, if there is such a one, is new."""
        faults = [self.controls.fault_of(rival.sentence) for rival in rivals]
        sound = [rival for rival, fault in zip(rivals, faults, strict=True) if fault is None]
        new = [rival for rival in sound if rival.text not in self.texts]
        if usable := new if new or self.unique else sound:
            best = ranked(usable, self.rescorer)[0]
            self.results.append(_result(best))
            self.texts.add(best.text)
        self.misses = 0 if usable else self.misses + len(rivals)
        if self.misses > MAX_MISSES and (sound or (self.unique and self.results)):
            raise ValueError(
                f"Only {len(self.results)} different sentences were found. Ask for fewer, or raise the temperature."
            )
        if self.misses > MAX_MISSES:
            raise ValueError(f"None of {self.misses} sentences met the request. The last one {faults[-1]}.")


class IterativeExpansionPipeline(LatticeworkPipeline):
    """Grows sentences with their dependency trees, under controls that always hold.

    >>> grow = pipeline("tree-generation")
    >>> [result] = grow("[nsubj] likes [dobj] .", keywords=["dog"], seed=0)
    >>> {"likes", "dog"} <= {word["form"] for word in result["tree"]}
    True

    Each result also has its `generated_text`, the tree as `conllu`, its `log_prob` and the `levels` that it grew in.
    """

    keywords = (
        *("template", "num_return_sequences", "seed", "temperature", "top_p", "unique"),
        *("keywords", "tree", "require", "ban", "boost", "min_words", "max_words", "num_redraws"),
        *("ban_words", "best_of", "rescorer", "rewrite", "keep", "parser", "num_rounds"),
    )
    model: IterativeExpansionModel
    tokenizer: IterativeExpansionTokenizer  # type: ignore[assignment]

    @property
    def labels(self) -> list[str]:
        return self.tokenizer.labels

    def score(self, conllu: str, parser: str = PARSER) -> list[dict[str, Any]]:
        """Return the log-probability of each sentence with its tree, in all and word by word.

        Args:
            conllu: Trees in CoNLL-U; or plain text with a sentence a line, which the spaCy model `parser` parses.
        """
        if not isinstance(conllu, str):
            raise TypeError(f"Expected a string of text or CoNLL-U, not {type(conllu).__name__}.")
        sentences = read_sentences(conllu, parser, self.labels)
        with self.inference():
            scores = score_words(self._sampler(), sentences, self._batch_size)
        return [
            {
                "text": to_text(sentence),
                "log_prob": round(sum(words.log_probs), 5),
                "word_log_probs": [round(log_prob, 5) for log_prob in words.log_probs],
            }
            for sentence, words in zip(sentences, scores, strict=True)
        ]

    def collator(self) -> IterativeExpansionCollator:
        return IterativeExpansionCollator(self.tokenizer, self.model.config)

    def convert(self, keyword: str, value: Any) -> Any:
        match keyword if value is not None else None:
            case "num_return_sequences":
                return checked_integer(keyword, value, 0, MAX_SEQUENCES)
            case "num_redraws":
                return checked_integer(keyword, value, 0, MAX_WORDS)
            case "best_of":
                return checked_integer(keyword, value, 1, MAX_BEST_OF)
            case "rescorer":
                return Rescorer.of(value, self.device)
            case "seed":
                return checked_integer(keyword, value, 0)
            case "min_words" | "max_words" | "num_rounds":
                return checked_integer(keyword, value, 1, MAX_WORDS)
            case "temperature":
                return checked_number(keyword, value, 0, 1e6)
            case "top_p":
                return checked_number(keyword, value, 0, 1)
            case "unique":
                return checked_flag(keyword, value)
            case "keywords" if isinstance(value, Mapping):
                return value
            case "keywords" | "require" | "ban" | "ban_words" | "keep" if _is_collection(value):
                return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        return value

    def preprocess(self, request: Request) -> Generation:  # type: ignore[override]
        config, runtime = self.model.config, Runtime.of(request)
        given = {keyword: value for keyword, value in request.items() if value is not None}
        if given.get("num_redraws") and not config.fills_gaps:
            raise ValueError("num_redraws needs a model that was trained with fills_gaps=True in its config.")
        controls = read_controls(given, self.tokenizer, config, partial(self._likeliest_plan, runtime))
        # Left free, the best of many is a stock phrase, often a line of the training text.
        best_of = RESCORED if "rescorer" in given else config.default_best_of if controls.is_guided else 1
        return Generation(
            controls,
            size=given.get("num_return_sequences", 1),
            seed=given["seed"] if "seed" in given else _new_seed(),
            unique=given.get("unique", False),
            best_of=given.get("best_of", best_of),
            rescorer=given.get("rescorer"),
            runtime=runtime,
        )

    def _forward(self, generations: list[Generation], batch_size: int) -> list[Generation]:  # type: ignore[override]
        sampler = self._sampler(generations[0].runtime)
        while unfinished := [generation for generation in generations if len(generation.results) < generation.size]:
            wanted = ((generation, growth) for generation in unfinished for growth in generation.missing_growths())
            for batch in batched(wanted, batch_size):
                candidates = grow_candidates(sampler, [growth for _, growth in batch])
                for (generation, _), candidate in zip(batch, candidates, strict=True):
                    generation.add(candidate)
        return generations

    def postprocess(self, generation: Generation) -> list[dict[str, Any]]:  # type: ignore[override]
        return generation.results

    def _likeliest_plan(self, runtime: Runtime, plans: list[Node]) -> Node:
        with self.inference():
            return likeliest_plan(self._sampler(runtime), plans)

    def _sampler(self, runtime: Runtime | None = None) -> Sampler:
        return Sampler(Reader(self.model, self.network(runtime)), self.tokenizer)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _result(candidate: Candidate) -> dict[str, Any]:
    growth, sentence = candidate.growth, candidate.sentence
    words = dict(zip((slot for slot in growth.row if slot.rank == 0), sentence, strict=True))
    rows = [
        [words[slot].form if is_finished else f"[{slot.label.name}]" for slot, is_finished in level if slot.rank == 0]
        for level in growth.levels
    ]
    fields = ("form", "upos", "head", "deprel", "space_after")
    return {
        "generated_text": candidate.text,
        "conllu": to_conllu(sentence),
        "log_prob": round(candidate.log_prob, 4),
        "tree": [
            {"id": n} | {name: getattr(word, name) for name in fields} for n, word in enumerate(sentence, start=1)
        ],
        "levels": [row for row, before in zip(rows, [None, *rows], strict=False) if row != before],
    }


def _new_seed() -> int:
    """Follow `set_seed`. Forked workers share NumPy's state but not Python's, which is only looked at."""
    return int.from_bytes(np.random.bytes(8)) ^ abs(hash(random.getstate()[1]))
