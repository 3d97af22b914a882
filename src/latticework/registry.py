"""Makes the family's tasks known to transformers, and loads checkpoints with the installed classes."""

import logging
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig
from transformers.pipelines import PIPELINE_REGISTRY

from latticework.configuration.base import LatticeworkConfig
from latticework.io.files import StrPath
from latticework.lattice_ner import FlatConfig, FlatModel, FlatPipeline, FlatTokenizer
from latticework.modeling.base import LatticeworkModel
from latticework.passage_rerank import KermConfig, KermModel, KermPipeline, KermTokenizer
from latticework.pipelines.base import LatticeworkPipeline
from latticework.text2sql import ShadowGnnConfig, ShadowGnnModel, ShadowGnnPipeline, ShadowGnnTokenizer
from latticework.tokenization.base import LatticeworkTokenizer
from latticework.tree_generation import (
    IterativeExpansionConfig,
    IterativeExpansionModel,
    IterativeExpansionPipeline,
    IterativeExpansionTokenizer,
)

P = TypeVar("P", bound=LatticeworkPipeline)


@dataclass(frozen=True)
class Member(Generic[P]):
    """One model of the family."""

    config: type[LatticeworkConfig]
    model: type[LatticeworkModel]
    tokenizer: type[LatticeworkTokenizer]
    pipeline: type[P]

    @property
    def shipped(self) -> Path:
        """The folder of the checkpoint that comes with the package."""
        return Path(__file__).parent / "checkpoints" / self.config.task

    @property
    def named(self) -> dict[str, Path]:
        """All its checkpoints in the package. Others than the default lie beside it, as TASK-NAME."""
        others = sorted(self.shipped.parent.glob(f"{self.config.task}-*"))
        return {"default": self.shipped} | {path.name.removeprefix(f"{self.config.task}-"): path for path in others}

    def find(self, checkpoint: StrPath | None) -> StrPath:
        """Replace the name of a shipped checkpoint by its folder, unless a checkpoint of the user's has that name."""
        if checkpoint and Path(checkpoint, "config.json").is_file():
            return checkpoint
        return self.named.get(str(checkpoint), checkpoint or self.shipped)

    def register(self) -> None:
        AutoConfig.register(self.config.model_type, self.config)
        AutoModel.register(self.config, self.model)
        entry = import_module(f"latticework.{self.config.entry}")
        for auto_class, ending in self.config.auto_classes.items():
            getattr(transformers, auto_class).register(self.config, getattr(entry, self.config.stem + ending))
        # Registered on the model's own config, the tokenizer would lose to a trusted checkpoint's copy.
        AutoTokenizer.register(LatticeworkConfig, tokenizer_class=self.tokenizer)
        default = {"model": (str(self.shipped), None)}
        PIPELINE_REGISTRY.register_pipeline(self.config.task, self.pipeline, AutoModel, default, type="text")
        # The stock warning that a default model may change is not for one that comes with the package.
        notice = f"No model was supplied, defaulted to {self.shipped} "
        logging.getLogger("transformers.pipelines").addFilter(lambda record: not str(record.msg).startswith(notice))

    def load(self, checkpoint: StrPath | None = None, device: str | None = None, **defaults: Any) -> P:
        """Load a folder, a Hub repository or a shipped checkpoint, by default the first. Its own code is never run."""
        checkpoint = self.find(checkpoint)
        if (found := model_type_of(checkpoint)) != self.config.model_type:
            raise ValueError(f"{checkpoint} holds a model of type {found!r}, not one for {self.config.task}.")
        try:
            model = self.model.from_pretrained(checkpoint)
            tokenizer = self.tokenizer.from_pretrained(checkpoint)
        except (StrictDataclassError, RuntimeError, KeyError, TypeError) as error:
            raise ValueError(f"The checkpoint {checkpoint} is damaged, or its files do not match: {error}") from error
        return self.pipeline(model, tokenizer, task=self.config.task, device=_checked_device(device), **defaults)


LATTICE_NER = Member(FlatConfig, FlatModel, FlatTokenizer, FlatPipeline)
TEXT2SQL = Member(ShadowGnnConfig, ShadowGnnModel, ShadowGnnTokenizer, ShadowGnnPipeline)
PASSAGE_RERANK = Member(KermConfig, KermModel, KermTokenizer, KermPipeline)
TREE_GENERATION = Member(
    IterativeExpansionConfig, IterativeExpansionModel, IterativeExpansionTokenizer, IterativeExpansionPipeline
)
FAMILY: dict[str, Member[Any]] = {
    member.config.task: member for member in (LATTICE_NER, TEXT2SQL, PASSAGE_RERANK, TREE_GENERATION)
}


def checkpoint(task: str, name: str = "default") -> str:
    """Return the folder of a checkpoint that comes with the package, for `pipeline(task, model=...)`."""
    if task not in FAMILY:
        raise ValueError(f"There is no task {task!r}, only {', '.join(FAMILY)}.")
    if name not in (named := FAMILY[task].named):
        raise ValueError(f"{task} has no checkpoint {name!r}, only {', '.join(named)}.")
    return str(named[name])


def member_of(checkpoint: StrPath) -> Member[Any]:
    found = model_type_of(checkpoint)
    for member in FAMILY.values():
        if member.config.model_type == found:
            return member
    raise ValueError(f"{checkpoint} holds a model of type {found!r}, which is none of Latticework's.")


def model_type_of(checkpoint: StrPath) -> str:
    """Return the `model_type` in the config of a folder or a Hub repository."""
    path = Path(checkpoint)
    is_local = path.exists() or len(path.parts) > 2 or str(checkpoint).startswith((".", "/", "~"))
    if is_local and not (path / "config.json").is_file():
        hint = (
            " Its run is unfinished: resume it, or name a checkpoint-N inside."
            if any(path.glob("checkpoint-*"))
            else ""
        )
        raise FileNotFoundError(f"{checkpoint} is not a checkpoint: it has no config.json.{hint}")
    config, _ = PreTrainedConfig.get_config_dict(str(checkpoint))
    return str(config.get("model_type"))


def _checked_device(device: str | None) -> str | None:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on the device and the build
        raise ValueError(f"The device {device!r} cannot be used: {str(error).splitlines()[0]}") from error
    return device
