"""Reads a user's text file, whatever its encoding, line ends and compression. All readers go through it."""

import gzip
import logging
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from collections.abc import Iterator
from contextlib import suppress
from io import IncrementalNewlineDecoder
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from latticework.io.faults import is_skipping, without_password
from latticework.io.workbooks import ZIP_MAGIC, read_sheets

logger = logging.getLogger(__name__)

StrPath = str | PathLike[str]

MAX_BYTES = 2**30  # of a file that is read whole, once unpacked
MAX_STREAMED_LINE = 100_000_000  # characters
CHUNK = 2**22
GZIP_MAGIC, OLD_OFFICE_MAGIC = b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
STRICT_ENCODINGS = ["utf_8", "cp1252", "gb2312"]  # cp1252 counts only if all beyond ASCII is WESTERN
LOOSE_ENCODINGS = ["gb18030", "big5", "cp1252"]
WESTERN = re.compile(
    r"(?<=[A-Za-z])[ß-ÿœ]{1,2}|[À-ÿ](?=[a-z])|[“‘](?=[!-~])|(?<=[!-~])[”’]|(?<![^ -~])[–—€£°à](?![^ -~])"
)
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]


def existing_file(path: StrPath) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder, but a file is needed.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {without_password(path)}.")
    return path


def version_of(path: Path) -> tuple[int, ...]:
    """Return what changes when a file does, or what is read of it, as a key for caches."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_skipping()


def suffix_of(path: StrPath) -> str:
    """Return the lower-case suffix, or the one before `.gz`."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def read_lines(path: StrPath) -> list[str]:
    """Return the file's lines without their ends. Unlike `splitlines`, only CR and LF end a line.

    A workbook gives the rows of its first sheet, with tabs between the cells.
    """
    return list(_lines(iter([read_bytes(path)]), path)) or [""]


def stream_lines(path: StrPath) -> Iterator[str]:
    """Yield the lines of a file of any size, in constant memory. Its first chunk decides the encoding."""
    return _lines(_chunks(existing_file(path)), path)


def read_bytes(path: StrPath) -> bytes:
    """Return the whole file, unpacked if it is gzipped."""
    file, chunks = existing_file(path), []
    size = file.stat().st_size
    for chunk in _chunks(file) if size <= MAX_BYTES else ():
        chunks.append(chunk)
        if (size := sum(map(len, chunks))) > MAX_BYTES:
            break
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes. Split it.")
    return b"".join(chunks)


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(GZIP_MAGIC) else stored
            yield from iter(lambda: file.read(CHUNK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is a damaged gzip file: {error}") from error


def _lines(chunks: Iterator[bytes], path: StrPath) -> Iterator[str]:
    first, second = next(chunks, b""), next(chunks, b"")
    if first.startswith(ZIP_MAGIC):
        yield from _first_sheet(b"".join([first, second, *islice(chunks, MAX_BYTES // CHUNK)]), path)
        return
    encoding = _encoding(first[: _last_line_end(first)] if second else first, path)
    decoder = IncrementalNewlineDecoder(getincrementaldecoder(encoding)(), translate=True)
    rest, done = "", 0
    for chunk in chain(filter(None, [first, second]), chunks, [b""]):
        try:
            *lines, rest = (rest + decoder.decode(chunk, final=not chunk)).split("\n")
        except UnicodeError as error:
            raise ValueError(f"{path} stops being {encoding} after line {done}. Save it as UTF-8 text.") from error
        done += len(lines)
        yield from (line.lstrip("\ufeff") for line in lines)
        if second and len(rest) > MAX_STREAMED_LINE:
            raise ValueError(f"{path}, line {done + 1}: longer than the limit of {MAX_STREAMED_LINE:,} characters.")
    if rest:
        yield rest.lstrip("\ufeff")


def _last_line_end(data: bytes) -> int:
    """Return where to cut a chunk, so that no character is halved."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r"))
    if end < 0:
        return next((place for place in range(len(data) - 1, len(data) - 5, -1) if data[place] >> 6 != 2), len(data))
    return end - end % 2 if b"\0" in data[end - 1 : end + 2] else end


def _first_sheet(data: bytes, path: StrPath) -> list[str]:
    sheets = read_sheets(data, path)
    if len(sheets) > 1:
        logger.warning("Of the sheets %s in %s, only the first is read.", ", ".join(sheets), path)
    return next(iter(sheets.values()), [])


def _encoding(data: bytes, path: StrPath) -> str:
    # On a file of a few words the detector guesses wildly, so it sees only what the strict encodings refuse.
    if data.startswith(OLD_OFFICE_MAGIC):
        raise ValueError(f"{path} is in Excel's old format, or has a password. Save it as plain xlsx or as CSV.")
    is_wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data
    despite_nuls = ["utf_8"] if data.count(b"\0") < len(data) // 1000 else []  # a large corpus may have a stray one
    for encoding in despite_nuls if is_wide else STRICT_ENCODINGS:
        with suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if encoding != "cp1252" or WESTERN.sub("", text).isascii():
                return encoding
    try:
        from charset_normalizer import from_bytes
    except ImportError as error:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8, or install charset-normalizer.") from error
    best = from_bytes(data, cp_isolation=WIDE_ENCODINGS if is_wide else LOOSE_ENCODINGS).best()
    if best is None or "\0" in str(best):
        raise ValueError(f"{path} is not text in an encoding that can be recognised. Save it as UTF-8 text.")
    return "utf_16_le" if best.encoding == "utf_16" and not best.bom else best.encoding
