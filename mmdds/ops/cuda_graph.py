"""Replaying a function's GPU kernels without launching each from Python."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

_CALLS_BEFORE_CAPTURE = 3
_MOST_GRAPHS = 6


class Graphed:
    """Wraps an inference function of one tensor. The first shapes that keep coming back are captured as CUDA graphs.

    The function must not wait for the device, nor copy to it.
    """

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function = function
        self.calls: Counter = Counter()
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.shape not in self.graphs:
            self.calls[inputs.shape] += 1
            if (
                not inputs.is_cuda
                or len(self.graphs) == _MOST_GRAPHS
                or self.calls[inputs.shape] <= _CALLS_BEFORE_CAPTURE
            ):
                return self.function(inputs)
            self._capture(inputs.clone())
        graph, static_inputs, static_outputs = self.graphs[inputs.shape]
        static_inputs.copy_(inputs)
        graph.replay()
        return static_outputs.clone()

    def _capture(self, inputs: Tensor) -> None:
        graph = torch.cuda.CUDAGraph()
        # With a stream of its own, it shares no cuBLAS workspace with a graph that may be freed first.
        # Other threads keep decoding and saving meanwhile.
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            outputs = self.function(inputs)
        self.graphs[inputs.shape] = graph, inputs, outputs
