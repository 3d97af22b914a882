"""The routes of `latticework serve`."""

import json
import logging
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import TypedDict

try:
    import uvicorn
    from fastapi import Body, FastAPI, HTTPException, Request, Response
    from fastapi.exceptions import RequestValidationError
    from pydantic import ValidationError
except ImportError as error:
    raise ImportError("The server needs FastAPI and uvicorn: pip install 'latticework[serve]'") from error

from latticework.io.faults import without_password
from latticework.registry import FAMILY
from latticework.results import RESULTS, Redaction
from latticework.serving.cohere import CohereRequest, CohereResponse, from_cohere, to_cohere
from latticework.serving.config import Config, describe
from latticework.serving.guard import Guard
from latticework.serving.requests import REQUESTS
from latticework.serving.service import Service, TooLargeError

logger = logging.getLogger(__name__)


class Refusal(TypedDict):
    detail: str


LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal} for status in (400, 401, 403, 408, 413, 415, 422, 429)
}


def serve(config_file: Path | None, host: str, port: int, api_key: str | None) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests in flight. Paths are relative to the config file."""
    if api_key == "":
        raise ValueError("LATTICEWORK_API_KEY is set, but empty.")
    if api_key is None and host not in LOOPBACK:
        logger.warning("Anybody who can reach %s may use this server. LATTICEWORK_API_KEY sets a key.", host)
    config = Config.read(config_file) if config_file else Config()
    with chdir(config_file.expanduser().parent if config_file else "."):
        service = Service(config)
    hosts = LOOPBACK if api_key is None and host in LOOPBACK else ()
    uvicorn.run(create_app(service, api_key, hosts), host=host, port=port, access_log=False)


def create_app(service: Service, api_key: str | None = None, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(title="Latticework", version=version("latticework"), redoc_url=None)
    app.add_middleware(Guard, limits=service.limits, api_key=api_key, hosts=hosts)
    app.add_exception_handler(RequestValidationError, _refuse_invalid)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    async def rerank(request: CohereRequest) -> Response:
        """Cohere's rerank API."""
        with _refusing_mistakes():
            return _json(to_cohere(request, await service.answer("passage-rerank", from_cohere(request))))

    for task in service.batchers:
        _add_task(app, service, task)
    for path in ("/v1/rerank", "/v2/rerank") if "passage-rerank" in service.batchers else ():
        app.post(path, response_model=CohereResponse, responses=REFUSALS)(rerank)
    return app


def _add_task(app: FastAPI, service: Service, task: str) -> None:
    schema, member = REQUESTS[task], FAMILY[task]
    result = RESULTS[task] | Redaction if "redact" in schema.model_fields else RESULTS[task]

    @app.post(f"/{task}", name=task, description=member.config.summary, response_model=result, responses=REFUSALS)
    async def answer(request: Annotated[schema | str, Body()]) -> Response:  # type: ignore[valid-type]
        with _refusing_mistakes():
            checked = schema(**{member.pipeline.keywords[0]: request}) if isinstance(request, str) else request
            return _json(await service.answer(task, checked.model_dump(exclude_unset=True)))


@contextmanager
def _refusing_mistakes() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise HTTPException(422, describe(error.errors())) from error
    except (ValueError, TypeError, OverflowError, RecursionError, ImportError) as error:
        detail = without_password(error).encode(errors="backslashreplace").decode()
        raise HTTPException(413 if isinstance(error, TooLargeError) else 422, detail) from error


async def _refuse_invalid(_: Request, error: Any) -> Response:
    """A body may also be a bare string, which is no news to one who sent an object."""
    faults = [fault for fault in error.errors() if fault["loc"] != ("body", "str")]
    return _json({"detail": describe(faults)}, 422)


def _json(content: Any, status: int = 200) -> Response:
    """Unlike the stock response, this one can give a request's lone surrogate back."""
    text = json.dumps(content, ensure_ascii=False, allow_nan=False)
    return Response(text.encode(errors="backslashreplace"), status, media_type="application/json")
