"""What a model brings to the shared training path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, NamedTuple

from datasets import Dataset

from latticework.corpora.splits import Purpose, with_split
from latticework.io.files import StrPath
from latticework.registry import Member, P


class TrainingData(NamedTuple):
    examples: Dataset  # as the collator takes them
    lengths: list[int]  # each example's size, in the items that the loss sums over
    collator: Callable[[list[Any]], Mapping[str, Any]]


class Task(ABC, Generic[P]):
    """A model's data, starting points and score. A model travels with its tokenizer as a pipeline."""

    member: Member[P]
    metric: ClassVar[str]  # the key of `score` that picks the best checkpoint; higher is better
    dev_size: ClassVar[int] = 2000  # examples that are set aside for that, at most
    backbone_rate: ClassVar[float] = 0.05  # a pretrained backbone learns at this share of the learning rate
    uses_muon: ClassVar[bool] = False  # for the matrices that are not pretrained, in place of AdamW

    @abstractmethod
    def read(self, path: StrPath) -> Dataset:
        """Read a labelled file."""

    def read_for(self, purpose: Purpose, path: StrPath) -> Dataset:
        """Read a file or, of a corpus that has splits, the one that serves the purpose."""
        return self.read(with_split(path, purpose))

    def read_dev(self, path: StrPath) -> Dataset:
        """Read the data that picks the best checkpoint."""
        return self.read_for("dev", path)

    def needed_rows(self, data: Dataset) -> set[int]:
        """Return the rows that must not be set aside for evaluation, as the model would then lack a label."""
        return set()

    @abstractmethod
    def create(self, train: Dataset, backbone: StrPath | None = None) -> P:
        """Make an untrained model for this data, on a pretrained backbone if one is named."""

    @abstractmethod
    def adapt(self, trained: P, train: Dataset) -> P:
        """Make room in a trained model for what is new in this data."""

    @abstractmethod
    def prepare(self, pipeline: P, train: Dataset) -> TrainingData:
        """Turn the data into what `Trainer` draws its batches from."""

    @abstractmethod
    def check(self, pipeline: P, data: Dataset) -> None:
        """Raise a `ValueError` if the pipeline cannot be scored on this data."""

    @abstractmethod
    def score(self, pipeline: P, data: Dataset) -> dict[str, Any]:
        """Measure the pipeline as a user would call it."""

    def finish(self, pipeline: P, dev: Dataset) -> bool:
        """Fit to the dev data what training itself does not. Return whether the pipeline has changed."""
        return False

    @abstractmethod
    def arguments(self, pipeline: P) -> dict[str, Any]:
        """Return the `TrainingArguments` that suit this model."""
