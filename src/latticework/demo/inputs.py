"""Takes in what a visitor types or uploads. Typed text is always content: never a path, and never a URL."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gradio.utils import get_upload_folder

MAX_LINE, MAX_TEXT, MAX_LIST = 1000, 20_000, 200_000  # characters
MAX_UPLOAD_MB = 100
KEPT_SECONDS = 3600  # of uploads


def check_length(name: str, text: str, limit: int) -> None:
    """A box's own limit would cut pasted text without a word."""
    if len(text) > limit:
        raise ValueError(f"{name} has {len(text):,} characters, and this page takes up to {limit:,}.")


@contextmanager
def file_of(name: str, text: str) -> Iterator[Path]:
    """Let a file reader read what was typed. Its messages then use the `name`."""
    check_length(name, text, MAX_LIST)
    with TemporaryDirectory() as folder:
        file = Path(folder, name)
        file.write_text(text, encoding="utf-8", errors="replace")
        yield file


def uploaded_files(uploads: Iterable[str] | None) -> tuple[Path, ...]:
    """The browser names its uploads by their paths on the server, so make sure that they are uploads."""
    files = tuple(Path(upload).resolve() for upload in uploads or ())
    if not all(file.is_relative_to(Path(get_upload_folder()).resolve()) and file.is_file() for file in files):
        raise ValueError("The uploaded file is no longer here. Upload it again.")
    return files
