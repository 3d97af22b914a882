"""The processes of one command under `accelerate launch` or `torchrun`. Usually there is one."""

import os
import sys
from typing import Any


class Processes:
    def __init__(self, device: str | None = None, backend: str | None = None) -> None:
        device = device or ("cpu" if backend == "onnx" else None)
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


def rerun_on_every_gpu() -> None:
    """With several GPUs and no launcher, run this command under torchrun, and exit with it.

    `Trainer` would use DataParallel, which is slower and cannot split every model's batches.
    """
    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    if "LOCAL_RANK" in os.environ or (count := torch.cuda.device_count()) < 2:
        return
    print(f"Training on {count} GPUs. CUDA_VISIBLE_DEVICES chooses fewer.", file=sys.stderr)
    launcher = ["--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", str(count), "--module"]
    try:
        run.main([*launcher, "--", "latticework", *sys.argv[1:]])
    except ChildFailedError:
        sys.exit(1)  # each process has given its own error
    sys.exit(0)


def is_first_process() -> bool:
    return int(os.environ.get("RANK", 0)) == 0
