"""Mixed precision that a config can ask for on any machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmdet.registry import OPTIM_WRAPPERS
from mmengine.optim import AmpOptimWrapper, OptimWrapper


class _Bfloat16OptimWrapper(OptimWrapper):
    """bfloat16 has float32's range, so it needs no loss scaling, nor the wait for the GPU that comes with it."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            yield


@OPTIM_WRAPPERS.register_module(name="AutoAmpOptimWrapper")
def auto_amp_optim_wrapper(loss_scale: Any = "dynamic", **options: Any) -> OptimWrapper:
    """bfloat16 on a GPU that has it, scaled float16 on an older one, and float32 on a CPU."""
    if not torch.cuda.is_available():
        return OptimWrapper(**options)
    if torch.cuda.get_device_capability() >= (8, 0):
        return _Bfloat16OptimWrapper(**options)
    return AmpOptimWrapper(loss_scale=loss_scale, dtype="float16", **options)
