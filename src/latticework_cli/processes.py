"""The processes of one command under `accelerate launch` or `torchrun`. Usually there is one."""

import os
from typing import Any


class Processes:
    def __init__(self, device: str | None = None) -> None:
        self.count, self.index, self.device = 1, 0, device
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            import torch
            from accelerate import PartialState

            state = PartialState(cpu=device == "cpu" or not torch.accelerator.is_available())
            self.count, self.index, self.device = state.num_processes, state.process_index, str(state.device)

    def gather(self, items: list[Any]) -> list[Any]:
        """Return all processes' items, in the order of the processes."""
        if self.count == 1:
            return items
        from accelerate.utils import gather_object

        return list(gather_object(items))


def is_first_process() -> bool:
    return int(os.environ.get("RANK", 0)) == 0
