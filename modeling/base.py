"""What every network of the family shares."""

from torch import Tensor, nn
from transformers import PreTrainedModel

from latticework.portable import Portable


class LatticeworkModel(Portable, PreTrainedModel):
    """Base of the family's models. Saving one saves its config, which writes the code."""


class SharedDropout(nn.Dropout):
    """Dropout with one mask for all positions of a sequence (Gal and Ghahramani, 2016).

    On a CPU, drawing a random number for every value would take a sixth of a small model's training step.
    """

    def forward(self, hidden_states: Tensor) -> Tensor:
        if not self.training:
            return hidden_states
        batch_size, _, width = hidden_states.shape
        return hidden_states * super().forward(hidden_states.new_ones(batch_size, 1, width))
