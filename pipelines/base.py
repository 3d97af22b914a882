"""The calling rules that all pipelines of the family share.

The stock `Pipeline.__call__` drops extra positional arguments, takes a tuple for one input, runs one item at a time
and disturbs torch's random state, so this base replaces it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from os import PathLike
from typing import Any, ClassVar, TypeVar, cast

import torch
from huggingface_hub import CommitInfo
from transformers import Pipeline

from latticework.configuration.base import TASKS
from latticework.hub.sharing import push
from latticework.modeling.base import LatticeworkModel
from latticework.modeling.parts import Network
from latticework.pipelines.backends import Networks, Runtime
from latticework.pipelines.checks import checked_integer

logger = logging.getLogger(__name__)

SORTED_BATCHES = 32  # windows are sorted by length in pools of this many batches, which bounds both padding and memory
MISTAKES = (ValueError, TypeError, OSError)  # what a faulty request raises
MODEL_KEYWORDS = ("attn_implementation", "cache_dir", "force_download", "proxies", "subfolder")

T = TypeVar("T")
Request = dict[str, Any]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class LatticeworkPipeline(Pipeline):
    """Base of the family's pipelines.

    - A request is a string, or a dict of the call's keywords. A list, tuple or `datasets` column of requests gives a
      list, in order; any other iterable streams lazily. `batch_size=` sets how much the model sees at once.
    - The rows of a DataFrame or a `datasets` dataset are requests too, in which other columns are ignored.
    - A request's own keywords win over the call's, and those over the defaults given to `pipeline(...)`.
    - `backend="onnx"` runs the network in ONNX Runtime, and `fast=True` trades a little precision for speed.
    - A call keeps no state in the pipeline, so threads may share one.

    A subclass names its `keywords` and writes three stages: `preprocess` checks one request, `_forward` runs a list of
    them that share a runtime, and `postprocess` turns one output into plain values.
    """

    keywords: ClassVar[tuple[str, ...]]  # in positional order; a bare string is the first
    default_batch_size: ClassVar[int] = 32

    model: LatticeworkModel

    _load_tokenizer: Any = True  # the default would hide the tokenizer's loading errors
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, model: Any, *args: Any, local_files_only: bool = False, **kwargs: Any) -> None:
        """`pipeline()` has obeyed `local_files_only` by now, but hands it on."""
        if misplaced := [name for name in MODEL_KEYWORDS if name in kwargs]:
            raise TypeError(f"Give {misplaced[0]} as pipeline(..., model_kwargs={{{misplaced[0]!r}: ...}}).")
        if stock_task := getattr(model, "stock_task", None):
            raise TypeError(f"{type(model).__name__} is for pipeline({stock_task!r}). Load this one with AutoModel.")
        if (task := kwargs.get("task")) in TASKS and task != getattr(model.config, "task", None):
            raise ValueError(f"{model.name_or_path} holds a {type(model).__name__}, which is no model for {task}.")
        if kwargs.get("backend") == "onnx" and kwargs.get("device") is None:
            kwargs["device"] = "cpu"
        device = kwargs.get("device")
        if device not in (None, -1) and torch.distributed.is_available() and torch.distributed.is_initialized():
            model.to(device)  # under a launcher, the stock class takes the model's device and ignores the one given
        super().__init__(model, *args, **kwargs)
        if self.tokenizer is None:
            raise ValueError(f"{type(self).__name__} needs the model's tokenizer.")
        self._batch_size = _checked_batch_size(self._batch_size, self.default_batch_size)
        self._networks, self._runtime = Networks(), Runtime.of(self._preprocess_params)
        if self._runtime.backend == "onnx":
            self.network()  # so that what it lacks is an error now, and not one of each request

    def convert(self, keyword: str, value: Any) -> Any:
        """Check a keyword's value and build its structure, such as a `Lexicon` from a dict. Must be idempotent."""
        return value

    def __call__(self, inputs: Any = None, *args: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        batch_size = _checked_batch_size(batch_size, self._batch_size)
        given = self._converted(self._named(inputs, args, kwargs), {})
        shared = self._converted({k: v for k, v in self._preprocess_params.items() if k not in given}, {}) | given
        requests = shared.pop(self.keywords[0], None)
        if requests is None or isinstance(requests, str | Mapping):
            return self._run([{} if requests is None else requests], shared, batch_size)[0]
        if _is_a(requests, "pandas", "DataFrame"):
            cells = requests.convert_dtypes().astype(object).where(requests.notna(), None)
            requests = list(map(self._request_of_row, cells.to_dict("records")))
        elif _is_a(requests, "datasets", "Dataset", "IterableDataset"):
            requests = map(self._request_of_row, requests)
        elif isinstance(requests, torch.utils.data.Dataset):  # such as KeyDataset, which iterates by index alone
            requests = iter(cast(Iterable[Any], requests))
        if isinstance(requests, bytes | bytearray) or not isinstance(requests, Iterable):
            raise TypeError(f"Expected a string, a dict or an iterable of those, not {type(requests).__name__}.")
        if isinstance(requests, list | tuple) or _is_a(requests, "datasets", "Column"):
            return self._run(requests, shared, batch_size)
        return (result for batch in batched(requests, batch_size) for result in self._run(batch, shared, batch_size))

    def try_each(self, requests: Sequence[Any], errors: tuple[type[Exception], ...] = MISTAKES) -> list[Any]:
        """Return each request's result, or else its error. If a batch fails, each half is tried in the same way."""
        try:
            return list(self(list(requests)))
        except errors as error:
            if len(requests) <= 1:
                return [error] * len(requests)
        middle = len(requests) // 2
        return self.try_each(requests[:middle], errors) + self.try_each(requests[middle:], errors)

    def request_of(self, record: Mapping[str, Any]) -> Request:
        """Return the part of a record that is a request. Its other fields are the caller's own."""
        request = {name: value for name, value in record.items() if name in self.keywords}
        if record and not request:
            found, wanted = ", ".join(map(str, record)), ", ".join(self.keywords)
            raise ValueError(f"None of the fields ({found}) is one that this pipeline takes: {wanted}.")
        _warn_of_near_misses(tuple(record), self.keywords)
        return request

    def save_pretrained(self, save_directory: str | PathLike[str], **kwargs: Any) -> None:
        """Save model and tokenizer. The stock method would add a stray file and a local path."""
        assert self.tokenizer is not None
        self.tokenizer.save_pretrained(save_directory, **kwargs)
        self.model.save_pretrained(save_directory, **kwargs)  # last, as its card describes the tokenizer's files too

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload weights, code, tokenizer and a card. `own_entries=False` leaves a user's lexicon or glossary out."""
        return push(repo_id, self.save_pretrained, self.model, **options)

    def collator(self) -> Callable[[Any], Any]:
        """Return the collator that a plain `Trainer` needs. With a checkpoint's own code there is none to import."""
        raise NotImplementedError

    def network(self, runtime: Runtime | None = None) -> Network:
        """Return the model's parts as a runtime runs them; by default, the one that was given to `pipeline(...)`."""
        return self._networks.get(self.model, runtime or self._runtime)

    def warm_up(self) -> None:
        """Export and load all that the backend needs, which the first requests would otherwise wait for."""
        network = self.network()
        for part in self.model.parts():
            network[part]

    @contextmanager
    def inference(self) -> Iterator[None]:
        if self.model.training:
            self.model.eval()
        with self.device_placement(), torch.inference_mode():
            yield

    def _sanitize_parameters(self, **defaults: Any) -> tuple[Request, Request, Request]:
        converted = self._converted(defaults, {})
        paths = {key: defaults[key] for key in converted if isinstance(defaults.get(key), str | PathLike)}
        return converted | paths, {}, {}  # a path stays a path, so that each call sees the file as it then is

    def _run(self, requests: Iterable[Any], shared: Request, batch_size: int) -> list[Any]:
        seen: dict[tuple[str, int], tuple[Any, Any]] = {}
        prepared: list[Any] = []
        by_runtime: dict[Runtime, list[int]] = {}
        for place, given in enumerate(requests):
            request = shared | self._converted(self._as_dict(given), seen)
            prepared.append(self.preprocess(request))
            by_runtime.setdefault(Runtime.of(request), []).append(place)
        outputs: dict[int, Any] = {}
        with self.inference():
            for places in by_runtime.values():
                batch: Any = [prepared[place] for place in places]
                found = self._forward(batch, batch_size=batch_size)  # type: ignore[arg-type]
                outputs.update(zip(places, found, strict=True))
        return [self.postprocess(outputs[place]) for place in range(len(prepared))]

    def _named(self, inputs: Any, args: tuple[Any, ...], kwargs: Request) -> Request:
        """Name the positional arguments, as Python would for a signature made of `keywords`."""
        if len(args) >= len(self.keywords):
            raise TypeError(f"Too many positional arguments: this pipeline takes {', '.join(self.keywords)}.")
        named = dict(zip(self.keywords, (inputs, *args), strict=False))
        if inputs is None:
            del named[self.keywords[0]]
        if repeated := named.keys() & kwargs.keys():
            raise TypeError(f"{', '.join(sorted(repeated))} was given both by position and by keyword.")
        return named | kwargs

    def _request_of_row(self, row: Mapping[str, Any]) -> Request:
        """A table has every column in every row, so an empty cell leaves its keyword to the call."""
        return {name: value for name, value in self.request_of(row).items() if value is not None}

    def _as_dict(self, request: Any) -> Mapping[str, Any]:
        if isinstance(request, str):
            return {self.keywords[0]: request}
        if isinstance(request, Mapping):
            return request
        raise TypeError(f"A request is a string or a dict, not {type(request).__name__}.")

    def _converted(self, given: Mapping[str, Any], seen: dict[tuple[str, int], tuple[Any, Any]]) -> Request:
        """Convert each value, but an object that `seen` already holds only once."""
        converted = {}
        for keyword, value in given.items():
            if keyword not in self.keywords and keyword not in Runtime._fields:
                raise TypeError(f"Unknown keyword {keyword!r}: this pipeline takes {', '.join(self.keywords)}.")
            if (keyword, id(value)) not in seen:
                seen[keyword, id(value)] = value, self.convert(keyword, value)  # holding `value` keeps its id unique
            converted[keyword] = seen[keyword, id(value)][1]
        return converted


def _is_a(value: object, library: str, *names: str) -> bool:
    """Recognise a library's class without importing the library, which a checkpoint's code must not need."""
    return any(kind.__name__ in names and kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


@lru_cache(maxsize=256)
def _warn_of_near_misses(fields: tuple[object, ...], keywords: tuple[str, ...]) -> None:
    """Warn once of fields that are ignored, but may be misspelt keywords."""
    absent = [keyword for keyword in keywords if keyword not in fields]
    for field in fields:
        if field not in keywords and (near := get_close_matches(str(field).lower(), absent, n=1, cutoff=0.8)):
            logger.warning("The field %r is ignored. Did you mean %r?", field, near[0])


def _checked_batch_size(batch_size: object, default: int) -> int:
    return default if batch_size is None else checked_integer("batch_size", batch_size, 1)
