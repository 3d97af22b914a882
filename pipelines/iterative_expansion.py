"""The `tree-generation` pipeline."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np

from latticework.modeling.iterative_expansion import IterativeExpansionModel
from latticework.pipelines.base import LatticeworkPipeline, Request, batched
from latticework.pipelines.checks import checked_flag, checked_integer, checked_number
from latticework.pipelines.generation.controls import Controls, read_controls
from latticework.pipelines.generation.draws import NucleusSampler
from latticework.pipelines.generation.sampling import Growth, Sampler
from latticework.pipelines.generation.scoring import recalled_log_prob, word_log_probs
from latticework.structures.tree.levels import Slot, to_sentence
from latticework.structures.tree.treebank import parse_conllu, to_conllu, to_text
from latticework.structures.tree.trees import MAX_WORDS, Sentence
from latticework.tokenization.collators.iterative_expansion import IterativeExpansionCollator
from latticework.tokenization.iterative_expansion import LATER, IterativeExpansionTokenizer

MAX_SEQUENCES = 100_000
MAX_REPEATS = 200  # in a row, after which `unique=True` gives up


@dataclass
class Generation:
    """One request on its way through the pipeline."""

    controls: Controls
    size: int
    seed: int
    unique: bool
    results: list[dict[str, Any]] = field(default_factory=list)
    numbers: Iterable[int] = field(default_factory=count)
    texts: set[str] = field(default_factory=set)
    repeats: int = 0

    def missing_numbers(self) -> Iterable[int]:
        return islice(self.numbers, self.size - len(self.results))

    def start(self, number: int) -> Growth:
        random = np.random.default_rng([self.seed, number])
        return Growth(self.controls, NucleusSampler(random, self.controls.temperature, self.controls.top_p))

    def add(self, result: dict[str, Any]) -> None:
        self.repeats = self.repeats + 1 if self.unique and result["generated_text"] in self.texts else 0
        if self.repeats > MAX_REPEATS:
            raise ValueError(
                f"Only {len(self.results)} different sentences were found. Ask for fewer, or raise the temperature."
            )
        if not self.repeats:
            self.results.append(result)
            self.texts.add(result["generated_text"])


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
    )
    model: IterativeExpansionModel
    tokenizer: IterativeExpansionTokenizer  # type: ignore[assignment]

    @property
    def labels(self) -> list[str]:
        return self.tokenizer.labels

    def score(self, conllu: str) -> list[dict[str, Any]]:
        """Return the log-probability of each sentence with its tree, in all and word by word."""
        if not isinstance(conllu, str):
            raise TypeError(f"Expected a string of CoNLL-U, not {type(conllu).__name__}.")
        sentences = list(parse_conllu(conllu.split("\n")))
        with self.inference():
            scores = word_log_probs(self.model, self.tokenizer, sentences, self._batch_size)
        return [
            {
                "text": to_text(sentence),
                "log_prob": round(sum(words), 5),
                "word_log_probs": [round(w, 5) for w in words],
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
            case "seed":
                return checked_integer(keyword, value, 0)
            case "min_words" | "max_words":
                return checked_integer(keyword, value, 1, MAX_WORDS)
            case "temperature":
                return checked_number(keyword, value, 0, 1e6)
            case "top_p":
                return checked_number(keyword, value, 0, 1)
            case "unique":
                return checked_flag(keyword, value)
            case "keywords" | "require" | "ban" if isinstance(value, Iterable) and not isinstance(value, str):
                return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        return value

    def preprocess(self, request: Request) -> Generation:  # type: ignore[override]
        given: Request = {
            "temperature": self.model.config.default_temperature,
            "top_p": self.model.config.default_top_p,
            "num_redraws": 0,
        }
        given |= {keyword: value for keyword, value in request.items() if value is not None}
        if given["num_redraws"] and not self.model.config.fills_gaps:
            raise ValueError("num_redraws needs a model that was trained with fills_gaps=True in its config.")
        size, seed = given.get("num_return_sequences", 1), given.get("seed", secrets.randbits(64))
        return Generation(read_controls(given, self.tokenizer), size, seed, given.get("unique", False))

    def _forward(self, generations: list[Generation], batch_size: int) -> list[Generation]:  # type: ignore[override]
        sampler = Sampler(self.model, self.tokenizer)
        while wanted := [(generation, number) for generation in generations for number in generation.missing_numbers()]:
            for batch in batched(wanted, batch_size):
                growths = [generation.start(number) for generation, number in batch]
                sampler.grow(growths)
                sampler.redraw(growths)
                for (generation, _), result in zip(batch, self._finish(sampler, growths, batch_size), strict=True):
                    generation.add(result)
        return generations

    def postprocess(self, generation: Generation) -> list[dict[str, Any]]:  # type: ignore[override]
        return generation.results

    def _finish(self, sampler: Sampler, growths: list[Growth], batch_size: int) -> list[dict[str, Any]]:
        sentences = {growth: self._sentence(growth) for growth in growths}
        scores = {growth: recalled_log_prob(sampler, growth.steps, sentences[growth]) for growth in growths}
        unknown = [growth for growth in growths if scores[growth] is None]
        words = word_log_probs(self.model, self.tokenizer, [sentences[growth] for growth in unknown], batch_size)
        scores.update(zip(unknown, map(sum, words), strict=True))
        return [self._result(growth, sentences[growth], scores[growth] or 0.0) for growth in growths]

    def _sentence(self, growth: Growth) -> Sentence:
        forms: list[str] = []
        for slot in growth.row:
            if slot.rank == 0:
                forms.append(growth.forms.get(slot) or self._text(slot))
            elif slot not in growth.forms:
                forms[-1] += self._text(slot)
        sentence = to_sentence(growth.row, forms)
        if growth.controls.heads:
            sentence = [word._replace(head=head) for word, head in zip(sentence, growth.controls.heads, strict=True)]
        return self.tokenizer.usage.space(sentence, growth.controls.keywords)

    def _text(self, slot: Slot) -> str:
        return self.tokenizer.pieces[slot.piece or 0].removeprefix(LATER)

    def _result(self, growth: Growth, sentence: Sentence, log_prob: float) -> dict[str, Any]:
        forms = dict(zip((slot for slot in growth.row if slot.rank == 0), sentence, strict=True))
        rows = [
            [
                forms[slot].form if is_finished else f"[{slot.label.name}]"
                for slot, is_finished in level
                if slot.rank == 0
            ]
            for level in growth.levels
        ]
        fields = ("form", "upos", "head", "deprel", "space_after")
        return {
            "generated_text": to_text(sentence),
            "conllu": to_conllu(sentence),
            "log_prob": round(log_prob, 4),
            "tree": [
                {"id": n} | {name: getattr(word, name) for name in fields} for n, word in enumerate(sentence, start=1)
            ],
            "levels": [row for row, before in zip(rows, [None, *rows], strict=False) if row != before],
        }
