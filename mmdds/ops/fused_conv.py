"""A convolution with its normalisation folded in and its activation fused, for inference."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.ops.triton_support import kernels_for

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
        self.stride, self.padding, self.dilation, self.groups = conv.stride, conv.padding, conv.dilation, conv.groups
        self.activation = activation or nn.Identity()
        self.weight, self.bias = weight.contiguous(memory_format=torch.channels_last), bias
        self.packed = None
        on_onednn = weight.is_cpu and weight.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        if on_onednn and type(self.activation) in _FUSED_ACTIVATIONS:
            pack = torch.ops.mkldnn._reorder_convolution_weight
            self.packed = pack(self.weight, self.padding, self.stride, self.dilation, self.groups)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        if self.packed is not None:
            arguments = self.packed, self.bias, self.padding, self.stride, self.dilation, self.groups
            name, slope = _FUSED_ACTIVATIONS[type(self.activation)], getattr(self.activation, "negative_slope", None)
            if residual is None:
                return torch.ops.mkldnn._convolution_pointwise(
                    x, *arguments, name, [slope] if slope is not None else [], ""
                )
            if name == "relu":
                return torch.ops.mkldnn._convolution_pointwise(x, residual, *arguments, "add", 1.0, name, [], "")
        geometry = self.stride, self.padding, self.dilation, self.groups
        if x.is_cuda and type(self.activation) is nn.ReLU and torch.version.cuda:
            if residual is None:
                return torch.cudnn_convolution_relu(x, self.weight, self.bias, *geometry)
            return torch.cudnn_convolution_add_relu(x, self.weight, residual.to(x.dtype), 1.0, self.bias, *geometry)
        kernels = kernels_for(x) if residual is None and self.bias is not None else None
        if kernels and type(self.activation) in _FUSED_ACTIVATIONS:
            y = F.conv2d(x, self.weight, None, *geometry).contiguous(memory_format=torch.channels_last)
            slope = {nn.Identity: 1.0, nn.ReLU: 0.0}.get(type(self.activation))
            return kernels.bias_activation_(y, self.bias, getattr(self.activation, "negative_slope", slope))
        y = F.conv2d(x, self.weight, self.bias, *geometry)
        return self.activation(y if residual is None else y.add_(residual))
