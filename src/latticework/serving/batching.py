"""Answers concurrent requests to one pipeline together."""

import asyncio
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from latticework.pipelines.base import LatticeworkPipeline, Request

MAX_BATCH = 64


class Batcher:
    """A batch is whatever arrived while the one before it ran, so a lone request waits for nobody."""

    def __init__(self, pipeline: LatticeworkPipeline) -> None:
        self.pipeline = pipeline
        self._waiting: deque[tuple[Request, Future[Any]]] = deque()
        self._worker = ThreadPoolExecutor(max_workers=1)

    async def answer(self, request: Request) -> Any:
        future: Future[Any] = Future()
        self._waiting.append((request, future))
        self._worker.submit(self._answer_waiting)
        return await asyncio.wrap_future(future)

    def _answer_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
        batch = [(request, future) for request, future in taken if future.set_running_or_notify_cancel()]
        outcomes = self.pipeline.try_each([request for request, _ in batch], errors=(Exception,))
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
