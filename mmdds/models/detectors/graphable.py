"""The base of detectors whose training pass can run as CUDA graphs."""

from collections.abc import Callable, Sequence

import torch
from mmdet.models import SingleStageDetector
from torch import Tensor


class GraphableDetector(SingleStageDetector):
    """Subclasses keep all that has parameters in `network`, and call it through `run_network`."""

    # `CudaGraphHook` sets this for the length of a training run.
    captured_network: Callable[..., Sequence[Tensor]] | None = None

    def network(self, images: Tensor, *extra: Tensor) -> tuple[Tensor, ...]:
        """Tensors to tensors, with shapes that the inputs' shapes fix, and no waiting for the device."""
        raise NotImplementedError

    def run_network(self, images: Tensor, *extra: Tensor) -> Sequence[Tensor]:
        return (self.captured_network or self.network)(images.contiguous(memory_format=torch.channels_last), *extra)
