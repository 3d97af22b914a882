"""The command that shares a checkpoint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def push(
    folder: Annotated[Path, Argument(metavar="DIR", help="A checkpoint, such as the --output of train.")],
    repo: Annotated[str, Argument(metavar="REPO", help="owner/name on the Hugging Face Hub.")],
    private: Annotated[bool, Option("--private", help="Make a new repository private.")] = False,
    own_entries: Annotated[bool, Option(help="Publish your own lexicon, glossary or graph with it.")] = True,
    message: Annotated[str | None, Option(help="The commit's message.")] = None,
) -> None:
    """Upload a model with its code, its lexicon or graph, and a model card. Log in first, with `hf auth login`."""
    from latticework.io.files import read_lines
    from latticework.registry import member_of

    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}.")
    pipeline = member_of(folder).load(folder, device="cpu")
    card = "\n".join([*read_lines(folder / "README.md"), ""]) if (folder / "README.md").is_file() else ""
    try:
        commit = pipeline.push_to_hub(
            repo, private=private or None, own_entries=own_entries, card=card, commit_message=message
        )
    except Exception as error:  # the Hub's client lets out the errors of its HTTP library
        raise OSError(f"The push to {repo} failed: {error}") from error
    print(commit.commit_url)
