"""What every config of the family shares: a format number, and saving the model's code beside it."""

from os import PathLike
from typing import Any, ClassVar

from transformers import PreTrainedConfig

from latticework.portable import INSTALLED, Portable, write_code

TASKS = ("lattice-ner", "text2sql", "passage-rerank", "tree-generation")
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
    auto_classes: ClassVar[dict[str, str]] = {}  # beside AutoModel, each with how its class's name ends
    # Trainer joins all other outputs over batches, and so needs a row for each example in them.
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["hidden_states"]

    format_version: int = 1
    dev_scores: dict[str, Any] | None = None  # "before" and "after" training, and a digest of the "weights" after it
    base_model: str | None = None  # the Hub repository that the weights derive from, for the card

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > self.newest_format:
            raise ValueError(
                f"This checkpoint has format {self.format_version}, but this release reads formats up to "
                f"{self.newest_format}. Upgrade latticework."
            )
        super().__post_init__(**kwargs)
        if INSTALLED:
            self.custom_pipelines = InstalledTasks({self.task: None})

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Refuse other labels. The stock method would record them, and the model would go on scoring its own."""
        if kwargs.keys() & {"id2label", "num_labels"}:
            own = list((cls(**config_dict).id2label or {}).values())
            asked = list((kwargs.get("id2label") or {}).values()) or own
            is_same = asked == own or len(asked) == len(own) == 1  # a single score may have any name
            if not is_same or kwargs.get("num_labels") not in (None, len(own)):
                raise ValueError(
                    f"id2label and num_labels cannot change what a {cls.task} model scores: {', '.join(own)}. "
                    "For new labels, run `latticework train`, or call the `adapt` of the model's Task."
                )
        return super().from_dict(config_dict, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        classes = f"{self.entry}.{self.stem}"
        endings = {"AutoConfig": "Config", "AutoModel": "Model"} | self.auto_classes
        return super().to_dict() | {
            "auto_map": {auto_class: classes + ending for auto_class, ending in endings.items()},
            "custom_pipelines": {self.task: {"impl": f"{classes}Pipeline", "pt": ["AutoModel"]}},
        }

    def save_pretrained(self, save_directory: str | PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> None:
        write_code(self.entry, save_directory)
        super().save_pretrained(save_directory, push_to_hub, **kwargs)
