"""Answers concurrent requests to one pipeline together."""

import asyncio
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Condition
from typing import Any

from latticework.pipelines.base import LatticeworkPipeline, Request

MAX_BATCH = 64
PATIENCE, MAX_PATIENCE = 0.1, 0.5  # a share of the last batch's time, and seconds


class Batcher:
    """A batch is whatever arrived while the one before it ran, so a lone request waits for nobody.

    Clients that were just answered get a moment to ask again. Otherwise they would settle into two half batches.
    """

    def __init__(self, pipeline: LatticeworkPipeline) -> None:
        self.pipeline = pipeline
        self._waiting: deque[tuple[Request, Future[Any]]] = deque()
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._arrival = Condition()
        self._expected = 0  # so many requests are waited for,
        self._deadline = 0.0  # but only until this time

    async def answer(self, request: Request) -> Any:
        future: Future[Any] = Future()
        with self._arrival:
            self._waiting.append((request, future))
            self._arrival.notify()
        self._worker.submit(self._answer_waiting)
        return await asyncio.wrap_future(future)

    def _answer_waiting(self) -> None:
        if not self._waiting:  # an earlier batch took this call's request
            return
        with self._arrival:
            self._arrival.wait_for(lambda: len(self._waiting) >= self._expected, self._deadline - time.monotonic())
        started = time.monotonic()
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
        batch = [(request, future) for request, future in taken if future.set_running_or_notify_cancel()]
        outcomes = self.pipeline.try_each([request for request, _ in batch], errors=(Exception,))
        ended = time.monotonic()
        self._expected = min(len(batch) + len(self._waiting), MAX_BATCH)
        self._deadline = ended + min(PATIENCE * (ended - started), MAX_PATIENCE)
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
