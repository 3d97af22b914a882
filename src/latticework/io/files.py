"""Reads a user's text file, whatever its encoding, line ends and compression. All readers go through it."""

import gzip
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BufferedReader, BytesIO, TextIOWrapper
from os import PathLike
from pathlib import Path

from latticework.io.faults import is_skipping, require, without_password

logger = logging.getLogger(__name__)

StrPath = str | PathLike[str]

MAX_BYTES = 2**30  # of a file that is read whole, once unpacked
MAX_LINE = 100_000_000  # characters, of a file that is streamed
CHUNK = 2**22
GZIP_MAGIC = b"\x1f\x8b"
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
LEGACY = ("gb18030", "big5hkscs", "cp1252", "cp1251", "cp932", "cp949")  # with cp1250 too, a £ would become Ł
NAME_IT = "Name its encoding with encoding= or --encoding."

_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def default_encoding(encoding: str | None) -> Iterator[None]:
    """Within this block, readers that are given no encoding take this one."""
    token = _ENCODING.set(encoding or _ENCODING.get())
    try:
        yield
    finally:
        _ENCODING.reset(token)


def existing_file(path: StrPath) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder, but a file is needed.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {without_password(path)}.")
    return path


def version_of(path: Path) -> tuple[object, ...]:
    """Return what changes when a file does, or what is read of it, as a key for caches."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_skipping(), _ENCODING.get()


def suffix_of(path: object) -> str:
    """Return the lower-case suffix, or the one before `.gz`."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def read_bytes(path: StrPath) -> bytes:
    """Return the whole file, unpacked if it is gzipped."""
    with _unpacked(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes. Split it.")
    return data


def decode(data: bytes, path: StrPath, encoding: str | None = None) -> str:
    """Return a file's text, with LF for every line end."""
    with _as_text(BytesIO(data), data, path, encoding) as file:
        return file.read().removeprefix("\ufeff").replace("\n\ufeff", "\n")  # joined files keep their marks


def read_lines(path: StrPath, encoding: str | None = None) -> list[str]:
    """Return the file's lines without their ends. Unlike `splitlines`, only CR and LF end a line."""
    return decode(read_bytes(path), path, encoding).removesuffix("\n").split("\n")


def stream_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a file of any size, in constant memory. Its first chunk decides the encoding."""
    with _unpacked(path) as stored, _as_text(stored, stored.peek(), path, encoding) as file:
        while line := file.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise ValueError(f"{path} has a line beyond the limit of {MAX_LINE:,} characters.")
            yield line.removesuffix("\n").lstrip("\ufeff")


@contextmanager
def _unpacked(path: StrPath) -> Iterator[BufferedReader]:
    try:
        with existing_file(path).open("rb") as file:
            yield BufferedReader(gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file, CHUNK)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is a damaged gzip file: {error}") from error


@contextmanager
def _as_text(file: BufferedReader | BytesIO, start: bytes, path: StrPath, given: str | None) -> Iterator[TextIOWrapper]:
    encoding = given or _ENCODING.get() or _detect(start, path)
    try:
        yield TextIOWrapper(file, encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read as {encoding}: {error}. {NAME_IT}") from error


def _detect(data: bytes, path: StrPath) -> str:
    detect = require("chardet").detect
    encoding = detect(data, max_bytes=len(data) + 1, include_encodings=UNICODE + LEGACY, compat_names=False)["encoding"]
    if encoding is None:
        raise ValueError(f"{path} is neither text nor a plain xlsx workbook. If it is text: {NAME_IT}")
    if encoding not in UNICODE:
        logger.warning("%s is read as %s, which is a guess. If it is wrong: %s", path, encoding, NAME_IT)
    return "utf-8" if encoding == "ascii" else encoding  # a stream may have its first accent still to come
