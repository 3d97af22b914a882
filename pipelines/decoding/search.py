"""Beam search over the grammar, for a whole batch of questions at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from latticework.modeling.layers.action_decoder import START, ActionDecoder, History, Memory
from latticework.modeling.layers.attention import masked
from latticework.sql.choices import Action, Choice, Steps
from latticework.sql.constructs.statement import Statement
from latticework.sql.grammar import advance, derive
from latticework.tokenization.linking.reading import Reading
from latticework.tokenization.shadowgnn import ShadowGnnTokenizer

MARGIN = 7.0  # a hypothesis whose log-probability is this far below the best one's is dropped
HOPELESS = -15.0  # below this, only the best goes on: forks are costly, and no query found there would be right


class Parse(NamedTuple):
    statement: Statement
    log_probability: float
    answerable: float  # the model's probability that the database has any answer at all


@dataclass
class Hypothesis:
    request: int
    statement: Statement
    derivation: Steps[None]
    choice: Choice | None
    actions: list[Action]
    log_probability: float = 0.0

    @classmethod
    def replay(cls, request: int, reading: Reading, actions: Sequence[Action] = ()) -> "Hypothesis":
        """A generator cannot be copied, so a hypothesis forks by taking the same actions again."""
        statement = Statement()
        derivation = derive(statement, reading.scope)
        hypothesis = cls(request, statement, derivation, next(derivation), [])
        for action in actions:
            hypothesis.take(action)
        return hypothesis

    def take(self, action: Action) -> None:
        self.actions.append(action)
        self.choice = advance(self.derivation, action)


class Extension(NamedTuple):
    log_probability: float
    row: int
    action_id: int


def search(
    decoder: ActionDecoder,
    tokenizer: ShadowGnnTokenizer,
    memory: Memory,
    readings: Sequence[Reading],
    beams: Sequence[int],
) -> list[list[Parse]]:
    """Return at least one parse for each reading."""
    words, device = max(reading.scope.length for reading in readings), memory.mask.device
    live = [Hypothesis.replay(request, reading) for request, reading in enumerate(readings)]
    parses: list[list[Parse]] = [[] for _ in readings]
    answerable = [1.0] * len(readings)
    previous = [START] * len(live)
    history: History | None = None
    requests, rows_memory = list(range(len(live))), memory  # of each live hypothesis
    while live:
        if (row_requests := [hypothesis.request for hypothesis in live]) != requests:
            requests = row_requests
            rows_memory = Memory(*(field[requests] for field in memory))
        choices = [hypothesis.choice for hypothesis in live if hypothesis.choice]
        options = [
            {index: action for action, index in tokenizer.option_ids(choice, readings[request], words).items()}
            for choice, request in zip(choices, requests, strict=True)
        ]
        step_ids = torch.tensor([[tokenizer.step_ids(choice)] for choice in choices], device=device)
        logits, history = decoder(rows_memory, torch.tensor(previous, device=device)[:, None], step_ids, history)

        extensions: dict[int, list[Extension]] = {request: [] for request in requests}
        for extension in _extensions(logits[:, 0].float().cpu(), live, options):
            if options[extension.row][extension.action_id] == "unanswerable":
                answerable[requests[extension.row]] -= math.exp(extension.log_probability)
            else:
                extensions[requests[extension.row]].append(extension)
        kept = [best for request, found in extensions.items() for best in _best(found, parses[request], beams[request])]

        extended = list(zip(kept, _extend(kept, live, options, readings), strict=True))
        for _, hypothesis in extended:
            if hypothesis.choice is None:
                parse = Parse(hypothesis.statement, hypothesis.log_probability, answerable[hypothesis.request])
                parses[hypothesis.request].append(parse)
        unfinished = [extension for extension, hypothesis in extended if hypothesis.choice]
        live = [hypothesis for _, hypothesis in extended if hypothesis.choice]
        previous = [extension.action_id for extension in unfinished]
        history = History(*(field[[extension.row for extension in unfinished]] for field in history))
    return parses


def _extend(
    kept: list[Extension], live: list[Hypothesis], options: list[dict[int, Action]], readings: Sequence[Reading]
) -> Iterator[Hypothesis]:
    """The first extension of a hypothesis takes it over, and later ones fork it."""
    lengths = [len(hypothesis.actions) for hypothesis in live]
    for log_probability, row, action_id in kept:
        hypothesis = live[row]
        if len(hypothesis.actions) > lengths[row]:
            hypothesis = Hypothesis.replay(hypothesis.request, readings[hypothesis.request], hypothesis.actions[:-1])
        hypothesis.take(options[row][action_id])
        hypothesis.log_probability = log_probability
        yield hypothesis


def _extensions(logits: torch.Tensor, live: list[Hypothesis], options: list[dict[int, Action]]) -> Iterator[Extension]:
    pairs = [(row, index) for row, ids in enumerate(options) for index in ids]
    rows, ids = torch.tensor(pairs).unbind(dim=1)
    allowed = torch.zeros_like(logits, dtype=torch.bool).index_put_((rows, ids), torch.tensor(True))
    scores = masked(logits, allowed).log_softmax(dim=-1)[rows, ids].tolist()
    for (row, index), score in zip(pairs, scores, strict=True):
        yield Extension(live[row].log_probability + score, row, index)


def _best(extensions: list[Extension], parses: list[Parse], beams: int) -> list[Extension]:
    """Keep what could still be among the `beams` best parses."""
    extensions = sorted(extensions, reverse=True)[:beams]
    if extensions[0].log_probability < HOPELESS:
        return [] if parses else extensions[:1]
    finished = sorted((parse.log_probability for parse in parses), reverse=True)
    bounds = [max([*finished[:1], extensions[0].log_probability]) - MARGIN, *finished[beams - 1 : beams]]
    return [extension for extension in extensions if not extension.log_probability < max(bounds)]
