"""Whether the Triton kernels can be used. Everything that they do also has a plain torch form."""

import os
import shutil
import sysconfig
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor


@cache
def _kernels() -> ModuleType | None:
    # Triton builds a small launcher with the system's C compiler.
    can_build = shutil.which("gcc") and os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
    if not (can_build and find_spec("triton") and torch.cuda.get_device_capability() >= (8, 0)):
        return None
    return import_module("mmdds.ops.gpu_kernels")


def kernels_for(tensor: Tensor) -> ModuleType | None:
    """`mmdds.ops.gpu_kernels`, if it can work on this tensor; the kernels have no gradients."""
    return _kernels() if tensor.is_cuda and not torch.is_grad_enabled() else None


def can_compile(tensor: Tensor) -> bool:
    """Whether `torch.compile` has what it needs for this tensor's GPU."""
    return tensor.is_cuda and _kernels() is not None
