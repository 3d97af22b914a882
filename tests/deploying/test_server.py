"""The server on loopback, with tiny models."""

import json
import math
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import cohere
import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from latticework.hub.handler import KEYWORDS
from latticework.registry import FAMILY
from latticework.serving.app import LOOPBACK, create_app
from latticework.serving.config import Config
from latticework.serving.requests import REQUESTS
from latticework.serving.service import Service
from tests.support.asgi import serving
from tests.support.family import CASES, GLOSSARY, PASSAGES, ROOT, SHOP, close_to

LEXICON = ROOT / "examples/lexicon.tsv"
LIMITS = {
    "max_body_mb": 0.5,
    "max_characters": 5000,
    "max_passages": 10,
    "max_sentences": 3,
    "max_best_of": 2,
    "max_rows": 2,
}
ROUTES = [*FAMILY, "v1/rerank", "v2/rerank"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for case in CASES:
        if case.name in FAMILY:
            case.build().save_pretrained(folder / case.name)
    return {task: {"model": str(folder / task), "device": "cpu"} for task in FAMILY}


@pytest.fixture(scope="module")
def service(models):
    structures = {
        "databases": {"shop": {"path": str(SHOP), "exclude": ["customers.email"]}},
        "lexicons": {"firms": {"path": str(LEXICON)}},
        "knowledge": {"office": {"path": str(GLOSSARY)}},
    }
    return Service(Config(models=models, limits=LIMITS | {"max_queue": 8}, **structures))


@pytest.fixture(scope="module")
def client(service):
    with serving(create_app(service, hosts=LOOPBACK)) as client:
        yield client


def post(client, route, body):
    """Unlike httpx's own encoding, this one can send a lone surrogate."""
    return client.post(f"/{route}", content=json.dumps(body), headers={"Content-Type": "application/json"})


@pytest.mark.parametrize(
    ("task", "request_", "structure"),
    [
        ("lattice-ner", "重庆人和药店\ud800", {}),
        ("lattice-ner", {"text": "重庆人和药店开业了", "lexicon": "firms"}, {"lexicon": LEXICON}),
        ("lattice-ner", {"text": "重庆人和药店开业了", "lexicon": [["开业", "LOC"], "重庆人"]}, {}),
        ("lattice-ner", {"text": "重庆a@b.cn", "lexicon": {"重庆": {"mode": "block"}}, "redact": True}, {}),
        (
            "text2sql",
            {"question": "Who is over 30?", "ddl": "CREATE TABLE t (name TEXT, age INT)", "today": "2025-02-04"},
            {},
        ),
        ("passage-rerank", {"query": "PO", "passages": PASSAGES, "knowledge": "office"}, {"knowledge": GLOSSARY}),
        (
            "passage-rerank",
            {"query": "PO", "passages": [{"text": "an order", "n": 4}], "knowledge": {"PO": "order"}},
            {},
        ),
        ("tree-generation", {"keywords": ["dog"], "seed": 1, "max_words": 4}, {}),
    ],
)
def test_a_route_gives_what_its_pipeline_does(client, service, task, request_, structure):
    expected = service.batchers[task].pipeline(request_ | structure if structure else request_)
    assert post(client, task, request_).json() == close_to(expected)


def test_what_is_excluded_stays_so_and_rows_are_limited(client, service):
    request = {"question": "Show the email of all customers", "database": "shop", "execute": True, "min_score": 0}
    result = post(client, "text2sql", request | {"max_rows": None}).json()
    assert result["rows"] is not None and len(result["rows"]) <= 2
    assert "email" not in json.dumps([result["sql"], result["links"], result["alternatives"]])
    assert service.batchers["text2sql"].pipeline._preprocess_params["max_rows"] == 2


def test_a_request_names_no_file_and_no_url(client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"postgresql://me@127.0.0.1:{listener.getsockname()[1]}/db"
        for task, request in [
            ("text2sql", {"question": "Who?", "database": str(SHOP)}),
            ("text2sql", {"question": "Who?", "database": [str(SHOP)]}),
            ("text2sql", {"question": "Who?", "database": url}),
            ("lattice-ner", {"text": "北京", "lexicon": str(LEXICON)}),
            ("passage-rerank", {"query": "PO", "passages": ["x"], "knowledge": str(GLOSSARY)}),
        ]:
            response = post(client, task, request)
            assert response.status_code == 422 and list(request)[-1] in response.json()["detail"]
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("lattice-ner", {"txt": "北京"}, 422, "txt"),
        ("lattice-ner", {"text": "北京", "model": "other"}, 422, "model"),
        ("lattice-ner", {"text": "北京", "lexicon": [{"pattern": "a+", "type": "PER"}]}, 422, "lexicon"),
        ("lattice-ner", {"text": "北京", "lexicon": {" ": "PER"}}, 422, "blank"),
        ("lattice-ner", {"text": "北" * 5001}, 413, "max_characters"),
        ("lattice-ner", "x" * 500_001, 413, "max_body_mb"),
        ("text2sql", "Who?", 422, "needs a database"),
        ("text2sql", {"question": "Who?", "database": "shop", "max_rows": 3}, 422, "at most 2"),
        ("text2sql", {"question": "Who?", "database": "shop", "timeout": 11}, 422, "at most 10"),
        ("text2sql", {"question": "Who?", "database": "shop", "timeout": math.nan}, 422, "timeout"),
        ("text2sql", {"question": "Who?", "database": "shop", "computed": {"a": "1"}}, 422, "computed"),
        ("text2sql", {"question": "Who?", "database": {"path": "shop", "exclude": []}}, 422, "database"),
        ("text2sql", {"question": "Who?", "database": "shop", "definitions": "config.json"}, 422, "definitions"),
        ("text2sql", {"question": "Who?", "database": "shop", "today": "soon"}, 422, "today"),
        ("passage-rerank", "PO", 422, "passages"),
        ("passage-rerank", {"query": "PO", "passages": ["x"] * 11}, 413, "max_passages"),
        ("passage-rerank", {"query": "PO", "passages": ["x"], "fast": True}, 422, "fast"),
        ("v2/rerank", {"query": "PO", "documents": ["x"] * 11}, 413, "max_passages"),
        ("v1/rerank", {"query": "PO", "documents": [{"body": "x"}]}, 422, "text"),
        ("tree-generation", {"rescorer": "someone/model"}, 422, "rescorer"),
        ("tree-generation", {"num_return_sequences": 4}, 413, "max_sentences"),
        ("tree-generation", {"best_of": 33}, 413, "max_best_of"),
        ("tree-generation", {"rewrite": "Hi.", "parser": "folder"}, 422, "parser"),
        ("tree-generation", {"require": ["\ud800"]}, 422, "no label"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_request_is_told_its_cause(client, route, body, status, cause):
    response = post(client, route, body)
    assert response.status_code == status and cause in response.json()["detail"]


def test_a_body_must_be_json_and_is_counted_if_it_states_no_length(client):
    json_type = {"Content-Type": "application/json"}
    assert client.post("/lattice-ner", content=iter([b" " * 100_000] * 6), headers=json_type).status_code == 413
    assert client.post("/lattice-ner", content=b'{"text":', headers=json_type).status_code == 422
    assert client.post("/lattice-ner", data={"text": "北京"}).status_code == 415


def test_without_a_key_only_loopbacks_names_are_answered(client):
    assert [client.get("/docs", headers={"Host": name}).status_code for name in ("localhost:80", "a.test")] == [
        200,
        403,
    ]


def test_every_listed_keyword_is_a_pipelines_and_the_endpoint_takes_no_more():
    for task, member in FAMILY.items():
        assert set(KEYWORDS[task].split()) <= REQUESTS[task].model_fields.keys() <= set(member.pipeline.keywords)


def test_with_a_key_every_route_but_health_needs_it(service):
    app = create_app(service, api_key="sesame")
    with serving(app) as client:
        for route in app.routes:
            for wrong in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "Basic !"}):
                status = client.request(min(route.methods), route.path, headers=wrong).status_code
                assert status == (200 if route.path == "/health" else 401)
        assert client.post("/lattice-ner", json="北京", headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert client.get("/docs", auth=("anybody", "sesame")).status_code == 200


def test_waiting_requests_are_batched_a_bad_one_fails_alone_and_a_full_queue_refuses(client, service, monkeypatch):
    batcher, gate, sizes = service.batchers["lattice-ner"], Event(), []
    try_each = batcher.pipeline.try_each

    def gated(requests, errors):
        sizes.append(len(requests))
        assert gate.wait(60)
        return try_each(requests, errors)

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    monkeypatch.setattr(batcher.pipeline, "try_each", gated)
    requests = [{"text": f"张伟{'在' * n}北京", "lexicon": [" "] if n == 3 else []} for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(post, client, "lattice-ner", requests[0])]
        wait_until(lambda: sizes)
        futures += [pool.submit(post, client, "lattice-ner", request) for request in requests[1:]]
        wait_until(lambda: len(batcher._waiting) == 7)
        full, health = post(client, "lattice-ner", "北京"), client.get("/health")
        gate.set()
    assert (full.status_code, full.headers["Retry-After"], health.status_code) == (429, "1", 200)
    assert sizes[:2] == [1, 7]
    assert futures.pop(3).result().status_code == 422
    assert [future.result().json() for future in futures] == close_to(batcher.pipeline(requests[:3] + requests[4:]))


def test_coheres_own_clients_get_the_pipelines_ranking(client, service):
    ranking = service.batchers["passage-rerank"].pipeline("lunch", PASSAGES, top_k=3)
    expected = [(ranked["corpus_id"], pytest.approx(1 / (1 + math.exp(-ranked["score"])))) for ranked in ranking]
    options = {"api_key": "unused", "base_url": str(client.base_url).rstrip("/"), "httpx_client": client}
    asked = {"model": "rerank-v3.5", "query": "lunch", "top_n": 3}
    second = cohere.ClientV2(**options).rerank(documents=PASSAGES, max_tokens_per_doc=4096, **asked)
    first = cohere.Client(**options).rerank(documents=[{"text": t} for t in PASSAGES], return_documents=True, **asked)
    for response in (first, second):
        assert [(result.index, result.relevance_score) for result in response.results] == expected
    assert [result.document.text for result in first.results] == [ranked["text"] for ranked in ranking]
    with pytest.raises(cohere.UnprocessableEntityError, match="top_n"):
        cohere.ClientV2(**options).rerank(documents=PASSAGES, **asked | {"top_n": 0})


@pytest.mark.parametrize("route", ROUTES)
def test_requests_drawn_from_the_schema_get_answers_that_it_describes(client, route):
    operation = schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))[f"/{route}"]["POST"]
    strategies = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @given(strategies[0] | strategies[1])
    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    def check(case):
        case.call_and_validate(checks=[not_a_server_error, status_code_conformance, response_schema_conformance])

    check()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("limits: {max_row: 5}", "limits.max_row"),
        ("databases: {hr: {path: absent.db}}", "'hr'.*absent.db"),
        (f"databases: {{hr: {{path: {SHOP}, exlude: [customers]}}}}", "exlude"),
        ("models: {lattice-ner: {lexicon: firms}}", "lexicon must be a name"),
        ("models: {ner: {}}", "lattice-ner"),
        ("models: [", "YAML"),
    ],
)
def test_a_faulty_config_stops_the_command(run, tmp_path, text, cause):
    (tmp_path / "serve.yaml").write_text(text)
    assert re.search(cause, run("serve", "--config", "serve.yaml")[1])


def test_the_command_reads_its_config_and_finishes_a_request_in_flight_at_sigterm(models, service, tmp_path):
    (tmp_path / "names.txt").write_text("开业\tLOC\n", encoding="utf-8")
    only_ner = dict.fromkeys(FAMILY, False) | {"lattice-ner": models["lattice-ner"] | {"lexicon": "mine"}}
    (tmp_path / "serve.yaml").write_text(json.dumps({"lexicons": {"mine": {"path": "names.txt"}}, "models": only_ner}))
    command = [sys.executable, "-m", "latticework", "serve", "--config", tmp_path / "serve.yaml", "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | {"LATTICEWORK_API_KEY": "k"}
    ) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))

            def interrupted_body():
                yield b'{"text": '
                assert httpx.get(f"{url}/docs", trust_env=False).status_code == 401  # so the first part has arrived
                server.send_signal(signal.SIGTERM)
                assert any("Waiting for connections" in line for line in server.stderr)
                yield '"药店开业了"}'.encode()

            headers = {"Content-Type": "application/json", "Authorization": "Bearer k"}
            response = httpx.post(
                f"{url}/lattice-ner", content=interrupted_body(), headers=headers, timeout=60, trust_env=False
            )
            assert response.json() == close_to(service.batchers["lattice-ner"].pipeline("药店开业了", {"开业": "LOC"}))
            assert server.wait(60) in (0, -signal.SIGTERM)
        finally:
            server.kill()
