"""Reads a user's text file, whatever its encoding, line ends and compression."""

import gzip
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from os import PathLike
from pathlib import Path

StrPath = str | PathLike[str]

GZIP_MAGIC = b"\x1f\x8b"
STRICT_ENCODINGS = ["utf_8", "cp1252", "gb2312"]  # cp1252 counts only if all beyond ASCII is WESTERN
LOOSE_ENCODINGS = ["gb18030", "big5", "cp1252"]
WESTERN = re.compile(
    r"(?<=[A-Za-z])[ß-ÿœ]{1,2}|[À-ÿ](?=[a-z])|[“‘](?=[!-~])|(?<=[!-~])[”’]|(?<![^ -~])[–—€£°à](?![^ -~])"
)
WIDE_ENCODINGS = ["utf_16", "utf_16_le"]


def existing_file(path: StrPath) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder, but a file is needed.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    return path


def version_of(path: Path) -> tuple[int, ...]:
    """Return what changes when a file does, as a key for caches."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_lines(path: StrPath) -> list[str]:
    """Return the file's lines without their ends. Unlike `splitlines`, only CR and LF end a line."""
    data = existing_file(path).read_bytes()
    if data.startswith(GZIP_MAGIC):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from error
    text = _decode(data, path).replace("\r\n", "\n").replace("\r", "\n")
    return [line.lstrip("\ufeff") for line in text.removesuffix("\n").split("\n")]


def _decode(data: bytes, path: StrPath) -> str:
    # On a file of a few words the detector guesses wildly, so it sees only what the strict encodings refuse.
    is_wide = data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data
    despite_nuls = ["utf_8"] if data.count(b"\0") < len(data) // 1000 else []  # a large corpus may have a stray one
    for encoding in despite_nuls if is_wide else STRICT_ENCODINGS:
        with suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if encoding != "cp1252" or WESTERN.sub("", text).isascii():
                return text
    try:
        from charset_normalizer import from_bytes
    except ImportError as error:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8, or install charset-normalizer.") from error
    best = from_bytes(data, cp_isolation=WIDE_ENCODINGS if is_wide else LOOSE_ENCODINGS).best()
    if best is None or "\0" in str(best):
        raise ValueError(f"{path} is not text in an encoding that can be recognised. Save it as UTF-8 text.")
    return str(best)
