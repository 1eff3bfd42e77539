"""Training a detector's network as two CUDA graphs, one forward and one backward."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from unittest import mock

import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor, nn

from mmdds.models.detectors.graphable import GraphableDetector


class _Network(nn.Module):
    def __init__(self, detector: GraphableDetector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.detector.network(*inputs)


class CapturedNetwork:
    """Captures the first input shapes that it meets; any others run as usual."""

    def __init__(self, detector: GraphableDetector) -> None:
        self.detector, self.shapes = detector, None
        self.replay: Callable | None = None

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        shapes = [tensor.shape for tensor in inputs]
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled(), cache_enabled=False):
            if self.replay is None:
                buffers = deepcopy(list(self.detector.buffers()))
                samples = tuple(tensor.clone() for tensor in inputs)
                # The data loader pins memory on another thread meanwhile, which by default would abort the capture.
                with mock.patch("torch.cuda.graph", partial(torch.cuda.graph, capture_error_mode="thread_local")):
                    network = _Network(self.detector)
                    self.replay = torch.cuda.make_graphed_callables(network, samples, allow_unused_input=True)
                self.shapes = shapes  # type: ignore[assignment]
                for buffer, saved in zip(self.detector.buffers(), buffers, strict=True):
                    buffer.data.copy_(saved)  # the warm-up passes moved BatchNorm's statistics
            return self.replay(*inputs) if shapes == self.shapes else self.detector.network(*inputs)


@HOOKS.register_module()
class CudaGraphHook(Hook):
    """Removes Python's cost of launching kernels from training at one input size.

    It acts only on a single GPU without gradient accumulation, where a step may overwrite the last one's gradients.
    """

    def before_train(self, runner: Runner) -> None:
        model = runner.model
        usable = isinstance(model, GraphableDetector) and next(model.parameters()).is_cuda
        if usable and runner.optim_wrapper._accumulative_counts == 1:
            model.captured_network = CapturedNetwork(model)

    def after_train(self, runner: Runner) -> None:
        vars(runner.model).pop("captured_network", None)
