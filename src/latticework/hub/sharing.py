"""Uploads a checkpoint in one commit: what `push_to_hub` does for a pipeline, a model or a tokenizer."""

import inspect
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, RevisionNotFoundError

from latticework.hub.handler import EndpointHandler
from latticework.hub.model_card import OWN_FILES, count_own_entries, is_replaceable, write_card
from latticework.portable import is_exported

logger = logging.getLogger(__name__)

WRITTEN = "# Written by Latticework. Remove this line, and later pushes keep your edits."
WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?")
MISSING = (EntryNotFoundError, RevisionNotFoundError)


def push(
    repo_id: str,
    save: Callable[..., object],
    model: Any = None,
    *,
    own_entries: bool = True,
    card: str = "",
    private: bool | None = None,
    token: bool | str | None = None,
    revision: str | None = None,
    create_pr: bool | None = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
    max_shard_size: int | str | None = "50GB",
    tags: Sequence[str] | str | None = None,
) -> CommitInfo:
    """Upload what `save` writes, with a card if that includes a `model`. The options are those of transformers, and:

    Args:
        own_entries: Whether to publish what was added with `add_words` or `add_triples`, or given in training.
        card: The text of a model card, in place of the generated one.
    """
    api = HfApi(token=token)
    with TemporaryDirectory() as name:
        save(name, max_shard_size=max_shard_size or "50GB")
        folder = Path(name)
        _declare_own_entries(folder, own_entries)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if revision is not None and not revision.startswith("refs/pr"):
            with suppress(HfHubHTTPError) if create_pr else nullcontext():  # a pull request needs no right to write
                api.create_branch(repo_id, branch=revision, exist_ok=True)
        if model is not None:
            if not is_replaceable(card):
                (folder / "README.md").write_text(card, encoding="utf-8")
            elif is_replaceable(_present_file(api, repo_id, revision, "README.md")):
                write_card(folder, model, repo_id, [tags] if isinstance(tags, str) else tags or ())
            else:
                (folder / "README.md").unlink(missing_ok=True)
            for file, text in _endpoint_files(model.config.task).items():
                present = _present_file(api, repo_id, revision, file)
                if not present or present.startswith(WRITTEN):
                    (folder / file).write_text(f"{WRITTEN}\n{text}", encoding="utf-8")
        operations: list[Any] = [CommitOperationAdd(file.name, file) for file in sorted(folder.iterdir())]
        operations += map(CommitOperationDelete, _stale_files(api, repo_id, revision, folder))
        return api.create_commit(
            repo_id,
            operations,
            commit_message=commit_message or "Upload with Latticework",
            commit_description=commit_description,
            revision=revision,
            create_pr=create_pr,
        )


def _declare_own_entries(folder: Path, publish: bool) -> None:
    """Name the user's own entries, or empty their files. An empty one also replaces what an earlier push left."""
    for name, count in count_own_entries(folder).items():
        if publish:
            hint = "To leave it out, give own_entries=False or --no-own-entries."
            logger.warning("This push publishes your own %s, %s, of %d entries. %s", OWN_FILES[name], name, count, hint)
        else:
            (folder / name).write_text("[]", encoding="utf-8")


def _stale_files(api: HfApi, repo_id: str, revision: str | None, folder: Path) -> list[str]:
    """Name the repository's weights and exported code that `folder` outdates without overwriting them."""
    try:
        present = api.list_repo_files(repo_id, revision=revision)
    except MISSING:
        return []
    others = [name for name in present if "/" not in name and not (folder / name).exists()]
    weights = list(filter(WEIGHTS.fullmatch, others)) if any(folder.glob("*.safetensors")) else []
    code = [Path(api.hf_hub_download(repo_id, name, revision=revision)) for name in others if name.endswith(".py")]
    return weights + [path.name for path in code if is_exported(path)]


def _endpoint_files(task: str) -> dict[str, str]:
    """Return what the Hub's Inference Endpoints look for in a repository."""
    source = Path(inspect.getfile(EndpointHandler)).read_text(encoding="utf-8")
    requirements = ["transformers>=5.17,<6", *["sqlglot>=30"] * (task == "text2sql")]
    return {"handler.py": source[source.index('"""') :], "requirements.txt": "\n".join([*requirements, ""])}


def _present_file(api: HfApi, repo_id: str, revision: str | None, name: str) -> str:
    try:
        return Path(api.hf_hub_download(repo_id, name, revision=revision)).read_text(encoding="utf-8", errors="replace")
    except MISSING:
        return ""
