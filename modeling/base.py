"""What every network of the family shares."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from huggingface_hub import CommitInfo
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils.logging import set_tqdm_hook

from latticework.hub.model_card import base_model_of, write_card
from latticework.hub.sharing import push
from latticework.modeling.parts import Part
from latticework.portable import Portable

HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")
PUSH_OPTIONS = ("commit_message", "create_pr", "max_shard_size", "private", "token")
# Trainer takes every argument with "label" in its name for a target, and reports no loss for a batch that lacks one.
FORMER_NAMES = {"word_labels": "masked_word_ids", "refinement_labels": "uncorrupted_ids"}


def with_stock_options(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Give a `forward` the options of any transformers model: `output_hidden_states` and `return_dict`.

    It may return its hidden states unasked, or else name `output_hidden_states` among its arguments.
    """
    is_told = "output_hidden_states" in inspect.signature(forward).parameters

    @wraps(forward)
    def wrapper(
        self: PreTrainedModel,
        *args: Any,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        output_attentions: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **inputs: Any,
    ) -> Any:
        if output_attentions or inputs_embeds is not None:  # PEFT passes both, as None
            raise ValueError(f"{type(self).__name__} takes neither output_attentions nor inputs_embeds.")
        keeps_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        inputs = {FORMER_NAMES.get(name, name): value for name, value in inputs.items()}
        if is_told:
            inputs["output_hidden_states"] = keeps_states
        output = forward(self, *args, **inputs)
        if not keeps_states:
            output = replace(output, hidden_states=None)
        is_named = self.config.return_dict if return_dict is None else return_dict
        return output if is_named else output.to_tuple()

    return wrapper


class LatticeworkModel(Portable, PreTrainedModel):
    """Base of the family's models. Saving one saves its config, which writes the code."""

    splits_by_row: ClassVar[bool] = True  # whether each input's first axis runs over the examples
    stock_task: ClassVar[str | None] = None  # set if the class serves one of transformers' pipelines, and not ours

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a whole checkpoint. Where it lacks weights, the stock method would warn and make up random ones."""
        source, wants_report = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        try:
            with _without_loading_bar():
                loaded: Any = super().from_pretrained(source, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise ValueError(f"The weights of {source} are damaged or cut off: {error}") from error
        model, report = loaded
        if report["missing_keys"] and source is not None:
            # The caller may have asked for parts that the checkpoint never had, so its own config decides.
            stored = model.config.from_pretrained(source, **{key: kwargs[key] for key in HUB_OPTIONS if key in kwargs})
            with torch.device("meta"):
                missing = sorted(cls(stored).state_dict().keys() & report["missing_keys"])
            if missing:
                raise ValueError(f"The checkpoint {source} lacks {len(missing)} of its weights, such as {missing[0]}.")
        model.config.base_model = base_model_of(source) or model.config.base_model
        return loaded if wants_report else model

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, *args: Any, **kwargs: Any) -> None:
        """Save weights, config and code, with a card unless the folder has one that somebody wrote."""
        is_pushed = kwargs.pop("push_to_hub", False)
        super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        folder = Path(save_directory).resolve()
        if is_main_process and (folder / "config.json").is_file():
            write_card(folder, self, folder.name)
        if is_main_process and is_pushed:
            options = {key: kwargs[key] for key in PUSH_OPTIONS if key in kwargs}
            self.push_to_hub(kwargs.get("repo_id", folder.name), **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload weights, code and a card. A pipeline's `push_to_hub` also uploads the tokenizer."""
        return push(repo_id, self.save_pretrained, self, **options)

    def parts(self) -> dict[str, Part]:
        """Name the stretches of the network that its pipeline runs. Each passes `torch.export`."""
        raise NotImplementedError

    @property
    def int8_module(self) -> nn.Module | None:
        """The module whose linear layers are wide enough to gain from torch's 8-bit products, if there is one."""
        return None

    def weights_digest(self) -> str:
        digest = hashlib.sha256()
        for _, weight in sorted(self.state_dict().items()):
            digest.update(weight.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def _replicate_for_data_parallel(self) -> Self:
        if not self.splits_by_row:
            raise ValueError(
                f"DataParallel cannot split the batches of {type(self).__name__}. For several GPUs, start the program "
                "with `torchrun --nproc_per_node N` or `accelerate launch`; for one, set CUDA_VISIBLE_DEVICES=0."
            )
        replica: Self = super()._replicate_for_data_parallel()
        return replica


@contextmanager
def _without_loading_bar() -> Iterator[None]:
    """These models load in a moment. A download keeps its own bar, and a user's hook decides for itself."""
    previous = set_tqdm_hook(None)
    set_tqdm_hook(previous or (lambda bar, args, options: bar(*args, **options | {"disable": True})))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


class SharedDropout(nn.Dropout):
    """Dropout with one mask for all positions of a sequence (Gal and Ghahramani, 2016).

    On a CPU, drawing a random number for every value would take a sixth of a small model's training step.
    """

    def forward(self, hidden_states: Tensor) -> Tensor:
        if not self.training:
            return hidden_states
        batch_size, _, width = hidden_states.shape
        return hidden_states * super().forward(hidden_states.new_ones(batch_size, 1, width))
