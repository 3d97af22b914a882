"""The loaded models and structures of a server, and the checks that stand between them and a request."""

from typing import Any

from transformers import pipeline

from latticework import Database, KnowledgeGraph, Lexicon
from latticework.pipelines.base import Request
from latticework.registry import FAMILY
from latticework.serving.batching import Batcher
from latticework.serving.config import Config, Structure


class TooLargeError(ValueError):
    """A request is beyond one of the limits on size."""


class Service:
    """Loads all that the config names at once, so that a mistake in it stops the server from starting."""

    def __init__(self, config: Config) -> None:
        self.limits = config.limits
        self.structures = {
            "database": _load(Database, config.databases),
            "lexicon": _load(Lexicon, config.lexicons),
            "knowledge": _load(KnowledgeGraph, config.knowledge),
        }
        self.defaults = {task: config.models.get(task, {}) for task in FAMILY if config.models.get(task) is not False}
        self.batchers = {task: self._batcher(task, dict(options or {})) for task, options in self.defaults.items()}

    async def answer(self, task: str, request: Request) -> Any:
        """Answer a request that has passed its schema. A null is left to the server's default."""
        request = {keyword: value for keyword, value in request.items() if value is not None}
        self._check_size(request)
        if task == "text2sql":
            self._check_rights(request)
        return await self.batchers[task].answer(self._with_structures(request))

    def _batcher(self, task: str, options: dict[str, Any]) -> Batcher:
        if task == "text2sql":
            options |= self._sql_limits()
        if "model" in options:
            options["model"] = str(FAMILY[task].find(options["model"]))
        loaded: Any = pipeline(task, **self._with_structures(options))  # type: ignore[call-overload]
        loaded.warm_up()
        return Batcher(loaded)

    def _with_structures(self, request: Request) -> Request:
        """Replace names by their structures. No string gets through, as a pipeline would open it."""
        found = {}
        for keyword, known in self.structures.items():
            if isinstance(name := request.get(keyword), str):
                if name not in known:
                    names = ", ".join(known) or "none"
                    raise ValueError(f"{keyword} must be a name from the server's config, which has: {names}.")
                found[keyword] = known[name]
        return request | found

    def _check_size(self, request: Request) -> None:
        passages = [passage if isinstance(passage, str) else passage["text"] for passage in request.get("passages", ())]
        texts = [request.get("text", ""), request.get("query", ""), *passages]
        sizes = {
            "max_passages": len(passages),
            "max_characters": sum(map(len, texts)),
            "max_sentences": request.get("num_return_sequences", 1),
            "max_best_of": request.get("best_of", 1),
        }
        for name, size in sizes.items():
            if size > (limit := getattr(self.limits, name)):
                raise TooLargeError(f"The request's size is {size:,}, but this server's {name} is {limit:,}.")

    def _check_rights(self, request: Request) -> None:
        defaults = self.defaults["text2sql"] or {}
        for keyword, limit in self._sql_limits().items():
            if request.get(keyword, 0) > limit:
                raise ValueError(f"On this server, {keyword} may be at most {limit:g}.")
        if request.get("execute") and defaults.get("execute") is False:
            raise ValueError("This server does not execute queries.")
        if not {"database", "ddl"} & (request.keys() | defaults.keys()):
            raise ValueError("A question needs a database, by a name from the server's config, or ddl.")

    def _sql_limits(self) -> dict[str, Any]:
        """The limits are the defaults too. The model's own keywords may lower them."""
        limits, own = self.limits.model_dump(include={"max_rows", "timeout"}), self.defaults["text2sql"] or {}
        return {keyword: min(limit, own.get(keyword, limit)) for keyword, limit in limits.items()}


def _load(kind: Any, entries: dict[str, Structure]) -> dict[str, Any]:
    loaded = {}
    for name, entry in entries.items():
        sources = [] if entry.path is None else [entry.path]
        try:
            loaded[name] = kind(*sources, **entry.model_extra or {})
        except (ValueError, TypeError, OSError) as error:
            raise ValueError(f"The config's {kind.__name__} {name!r} cannot be loaded: {error}") from error
    return loaded
