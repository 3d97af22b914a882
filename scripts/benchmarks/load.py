"""A server under load from concurrent clients, beside the same pipeline in this process. Linux only."""

import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from latticework.corpora.ner import read_ner
from latticework.corpora.ranking import read_ranking
from latticework.pipelines.base import batched
from latticework.registry import FAMILY
from scripts.benchmarks.races import spread
from scripts.common.corpus_folder import corpus_folder

CLIENTS = 16
SENTENCES = 5  # of a paragraph
PASSAGES = 10  # of a query
MEMORY_SAMPLES = 6


class Rate(NamedTuple):
    """Requests a second: by the clock, and by the processor's time, which other work on the machine barely moves."""

    by_clock: float
    by_processor: float


def workload(task: str) -> list[dict[str, Any]]:
    if task == "lattice-ner":
        texts = read_ner(corpus_folder("ner") / "msra/test.char.bmes.gz").to_dict()["text"]
        return [{"text": "".join(sentences)} for sentences in spread(list(batched(texts, SENTENCES)), 256)]
    queries = spread(read_ranking(corpus_folder("rerank") / "trec-dl-2019"), 16)
    return [{"query": query["query"], "passages": query["passages"][:PASSAGES]} for query in queries]


def measure_load(task: str, seconds: float) -> None:
    pipeline, requests = FAMILY[task].load(device="cpu"), workload(task)
    serial = [pipeline(request) for request in requests]
    with _server(task) as (server, port), ThreadPoolExecutor(CLIENTS) as pool:
        before = _batched_rate(pipeline, requests, seconds / 4)
        started, used = time.perf_counter(), _processor_seconds(server.pid)
        starts = range(0, len(requests), len(requests) // CLIENTS)
        clients = [pool.submit(_client, port, task, requests, start, started + seconds) for start in starts]
        memory = []
        for _ in range(MEMORY_SAMPLES):
            time.sleep(seconds / MEMORY_SAMPLES)
            memory.append(_megabytes(server.pid))
        answers = [answer for client in clients for answer in client.result()]
        elapsed, used = time.perf_counter() - started, _processor_seconds(server.pid) - used
        after = _batched_rate(pipeline, requests, seconds / 4)
        finished = _finished_after_sigterm(server, port, task, requests[:CLIENTS])

    served = Rate(len(answers) / elapsed, len(answers) / used)
    errors = sum(status != 200 for _, status, _ in answers)
    others = sum(status == 200 and not _is_close(json.loads(body), serial[index]) for index, status, body in answers)
    print(f"{task}: {len(answers):,} requests, {errors} errors, {others} answers unlike the serial ones")
    for name, ours, *own in zip(Rate._fields, served, before, after, strict=True):
        in_process = " and ".join(f"{rate:.2f}" for rate in own)
        print(f"  {name}: {ours:.2f}/s, {2 * ours / sum(own):.2f} of the batched {in_process} before and after")
    print(f"  memory in MB: {', '.join(map(str, memory))}; after SIGTERM, {finished} of {CLIENTS} were answered")


@contextmanager
def _server(task: str) -> Iterator[tuple[subprocess.Popen[str], int]]:
    with TemporaryDirectory() as folder:
        config = Path(folder, "serve.yaml")
        config.write_text(json.dumps({"models": dict.fromkeys(FAMILY, False) | {task: {"device": "cpu"}}}))
        command = [sys.executable, "-m", "latticework", "serve", "--config", str(config), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                addresses = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr or ())
                yield server, int(next(filter(None, addresses))[1])
            finally:
                server.kill()


def _send(connection: HTTPConnection, task: str, request: dict[str, Any]) -> None:
    connection.request("POST", f"/{task}", json.dumps(request).encode(), {"Content-Type": "application/json"})


def _client(port: int, task: str, requests: list[Any], start: int, deadline: float) -> list[tuple[int, int, bytes]]:
    """Send one request after another. Return the index, the status and the body of each."""
    answers = []
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for index in islice(cycle(range(len(requests))), start, None):
            if time.perf_counter() > deadline:
                break
            _send(connection, task, requests[index])
            response = connection.getresponse()
            answers.append((index, response.status, response.read()))
    return answers


def _finished_after_sigterm(server: subprocess.Popen[str], port: int, task: str, requests: list[Any]) -> int:
    connections = [HTTPConnection("127.0.0.1", port) for _ in range(len(requests) + 1)]
    for connection, request in zip(connections, requests, strict=False):
        _send(connection, task, request)
    connections[-1].request("GET", "/health")  # once this is answered, the others have arrived
    connections.pop().getresponse()
    server.send_signal(signal.SIGTERM)
    return sum(connection.getresponse().status == 200 for connection in connections)


def _batched_rate(pipeline: Any, requests: list[Any], seconds: float) -> Rate:
    started, used, done = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() < started + seconds:
        done += len(pipeline(requests))
    return Rate(done / (time.perf_counter() - started), done / (time.process_time() - used))


def _is_close(found: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(_is_close(found[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(_is_close, found, expected))
    return math.isclose(found, expected, abs_tol=1e-4) if isinstance(expected, float) else bool(found == expected)


def _processor_seconds(pid: int) -> float:
    in_user_mode, in_kernel = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(in_user_mode) + int(in_kernel)) / os.sysconf("SC_CLK_TCK")


def _megabytes(pid: int) -> int:
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") // 10**6
