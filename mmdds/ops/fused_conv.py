"""A convolution with its normalisation folded in and its activation fused, for inference."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.ops.triton_support import kernels_for
from mmdds.ops.winograd import is_worth_transforming, suits_winograd, transform_weight, winograd_conv

_FUSED_ACTIVATIONS = {nn.Identity: "none", nn.ReLU: "relu", nn.LeakyReLU: "leaky_relu", nn.SiLU: "swish"}


def folded(conv: nn.Conv2d, norm: nn.Module | None) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that equals `conv` followed by `norm` in eval mode."""
    weight = conv.weight.detach()
    bias = weight.new_zeros(len(weight)) if conv.bias is None else conv.bias.detach()
    if norm is None:
        return weight, bias
    statistics = (getattr(norm, name) for name in ("running_mean", "running_var", "eps", "weight", "bias"))
    weight, bias = nn.utils.fusion.fuse_conv_bn_weights(weight, bias, *statistics)
    return weight.detach(), bias.detach()


class FusedConv(nn.Module):
    """activation(conv(x) + residual) in channels-last layout, as one kernel where the backend has one.

    `conv` gives the geometry. The weights keep their device and type, to which the input is cast.
    """

    def __init__(self, conv: nn.Conv2d, weight: Tensor, bias: Tensor | None, activation: nn.Module | None) -> None:
        super().__init__()
        self.geometry: tuple = conv.stride, conv.padding, conv.dilation, conv.groups
        self.activation = activation or nn.Identity()
        self.weight, self.bias = weight.contiguous(memory_format=torch.channels_last), bias
        self.is_fusable = type(self.activation) in _FUSED_ACTIVATIONS
        self.slope = getattr(
            self.activation, "negative_slope", {nn.Identity: 1.0, nn.ReLU: 0.0}.get(type(self.activation))
        )
        self.packed: tuple[torch.Size, Tensor] | None = None
        self.is_cpu_float = weight.is_cpu and weight.dtype == torch.float32
        self.transformed = transform_weight(weight) if self.is_cpu_float and suits_winograd(conv) else None

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        is_relu = type(self.activation) is nn.ReLU
        if self.transformed is not None and self.bias is not None and is_worth_transforming(x):
            y = winograd_conv(x, self.transformed, self.bias)
        elif (
            self.is_cpu_float
            and torch.backends.mkldnn.is_available()
            and self.is_fusable
            and (residual is None or is_relu)
        ):
            return self._with_onednn(x, residual)
        elif x.is_cuda and is_relu and torch.version.cuda:
            if residual is None:
                return torch.cudnn_convolution_relu(x, self.weight, self.bias, *self.geometry)
            return torch.cudnn_convolution_add_relu(
                x, self.weight, residual.to(x.dtype), 1.0, self.bias, *self.geometry
            )
        elif self.is_fusable and residual is None and self.bias is not None and (kernels := kernels_for(x)):
            y = F.conv2d(x, self.weight, None, *self.geometry).contiguous(memory_format=torch.channels_last)
            return kernels.bias_activation_(y, self.bias, self.slope)
        else:
            y = F.conv2d(x, self.weight, self.bias, *self.geometry)
        return self.activation(y if residual is None else y.add_(residual))

    def _with_onednn(self, x: Tensor, residual: Tensor | None) -> Tensor:
        stride, padding, dilation, groups = self.geometry
        onednn, geometry = torch.ops.mkldnn, (padding, stride, dilation, groups)
        # The best weight layout depends on the input's shape, and any other is reordered on every call.
        if self.packed is None or self.packed[0] != x.shape:
            self.packed = x.shape, onednn._reorder_convolution_weight(self.weight, *geometry, list(x.shape))
        name, arguments = _FUSED_ACTIVATIONS[type(self.activation)], (self.packed[1], self.bias, *geometry)
        if residual is None:
            return onednn._convolution_pointwise(x, *arguments, name, [self.slope] * (name == "leaky_relu"), "")
        return onednn._convolution_pointwise(x, residual, *arguments, "add", 1.0, name, [], "")
