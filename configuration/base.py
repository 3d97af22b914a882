"""What every config of the family shares: a format number, and saving the model's code beside it."""

from os import PathLike
from typing import Any, ClassVar

from transformers import PreTrainedConfig

from latticework.portable import INSTALLED, Portable, write_code

IGNORED = -100  # the label of padding; Trainer counts all others


def check_heads(hidden_size: int, heads: int) -> None:
    if hidden_size % heads:
        raise ValueError(f"hidden_size ({hidden_size}) must be a multiple of num_attention_heads ({heads}).")


class InstalledTasks(dict[str, None]):
    """Names a checkpoint's task to `pipeline()`, yet leaves the pipeline's class to the registry.

    With a plain dict, `pipeline()` would insist on the checkpoint's own code although the package is installed.
    """

    def __contains__(self, task: object) -> bool:
        return False


class LatticeworkConfig(Portable, PreTrainedConfig):
    """Base of the family's configs."""

    task: ClassVar[str]  # "lattice-ner"
    entry: ClassVar[str]  # the module that holds the model's classes: "lattice_ner"
    stem: ClassVar[str]  # how their names begin: "Flat"
    summary: ClassVar[str]  # these three are for the model card
    example: ClassVar[str]
    credit: ClassVar[str]
    newest_format: ClassVar[int] = 1

    format_version: int = 1
    dev_scores: dict[str, Any] | None = None  # "before" and "after" training, and a digest of the "weights" after it

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > self.newest_format:
            raise ValueError(
                f"This checkpoint has format {self.format_version}, but this release reads formats up to "
                f"{self.newest_format}. Upgrade latticework."
            )
        super().__post_init__(**kwargs)
        if INSTALLED:
            self.custom_pipelines = InstalledTasks({self.task: None})

    def to_dict(self) -> dict[str, Any]:
        classes = f"{self.entry}.{self.stem}"
        return super().to_dict() | {
            "auto_map": {"AutoConfig": f"{classes}Config", "AutoModel": f"{classes}Model"},
            "custom_pipelines": {self.task: {"impl": f"{classes}Pipeline", "pt": ["AutoModel"]}},
        }

    def save_pretrained(self, save_directory: str | PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> None:
        write_code(self.entry, save_directory)
        super().save_pretrained(save_directory, push_to_hub, **kwargs)
