"""Starting the gloo process group of a run under torchrun."""

import atexit
import gc
from datetime import timedelta

import torch.distributed as dist


def start_gloo(timeout: timedelta | None = None) -> None:
    if not dist.is_initialized():
        dist.init_process_group("gloo", timeout=timeout or timedelta(minutes=30))
        atexit.register(_stop)


def _stop() -> None:
    """A gloo thread that is still alive as the interpreter shuts down can abort a run that has succeeded."""
    if dist.is_initialized():
        dist.destroy_process_group()
    gc.collect()
