"""Choosing a device, and copies to and from it that do not stall it."""

import os
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mmdds.errors import InputError


def upload(values: Tensor | np.ndarray | list | tuple, device: torch.device) -> Tensor:
    """Copy host values to `device`. A plain `.to()` would first wait for all queued GPU work."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def download(tensor: Tensor) -> Callable[[], Tensor]:
    """Start a copy to the host. The returned function waits for that copy alone, and may be called from any thread."""
    if not tensor.is_cuda:
        return tensor.cpu
    copy, done = tensor.to("cpu", non_blocking=True), torch.cuda.Event(blocking=True)
    done.record()

    def wait() -> Tensor:
        done.synchronize()
        return copy

    return wait


def pick_device(device: str | torch.device | None) -> torch.device:
    """The named device; by default this process's GPU if there is one. A GPU is also made the current one."""
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise InputError(f"unknown device {device!r}; use cpu, cuda or cuda:N") from error
    if chosen.type == "cuda":
        count = torch.cuda.device_count()
        if (chosen.index or 0) >= count:
            raise InputError(f"device {chosen}: this machine has {count} GPUs")
        chosen = torch.device(
            "cuda", int(os.environ.get("LOCAL_RANK", 0)) % count if chosen.index is None else chosen.index
        )
        torch.cuda.set_device(chosen)
    return chosen
