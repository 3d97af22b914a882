"""What every network of the family shares."""

import hashlib
from typing import Any

import torch
from huggingface_hub import CommitInfo
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from latticework.hub.sharing import push
from latticework.portable import Portable

HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")


class LatticeworkModel(Portable, PreTrainedModel):
    """Base of the family's models. Saving one saves its config, which writes the code."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a whole checkpoint. Where it lacks weights, the stock method would warn and make up random ones."""
        source, wants_report = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        try:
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
        return loaded if wants_report else model

    def push_to_hub(self, repo_id: str, **options: Any) -> CommitInfo:
        """Upload weights, code and a card. A pipeline's `push_to_hub` also uploads the tokenizer."""
        return push(repo_id, self.save_pretrained, self, **options)

    def weights_digest(self) -> str:
        digest = hashlib.sha256()
        for _, weight in sorted(self.state_dict().items()):
            digest.update(weight.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()


class SharedDropout(nn.Dropout):
    """Dropout with one mask for all positions of a sequence (Gal and Ghahramani, 2016).

    On a CPU, drawing a random number for every value would take a sixth of a small model's training step.
    """

    def forward(self, hidden_states: Tensor) -> Tensor:
        if not self.training:
            return hidden_states
        batch_size, _, width = hidden_states.shape
        return hidden_states * super().forward(hidden_states.new_ones(batch_size, 1, width))
