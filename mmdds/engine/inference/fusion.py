"""Rewriting a model, in place, into a faster one with the same outputs."""

from functools import partial
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmcv.cnn.bricks.transformer import MultiheadAttention
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

from mmdds.ops.attention import attend
from mmdds.ops.fused_conv import FusedConv, folded


def fuse(module: Any, dtype: torch.dtype) -> nn.Module:
    """Fuse the blocks whose wiring is known, and leave the rest as it is. The model must be on its device."""
    if hasattr(module, "fused"):
        return module.fused(dtype)
    if type(module).forward is ConvModule.forward and _is_plain(module):
        return _fused(module.conv, module.norm, getattr(module, "activate", None), dtype)
    if type(module) in (BasicBlock, Bottleneck) and (layers := _residual_layers(module)):
        return _FusedResidualBlock(module, layers, dtype)
    if isinstance(module, nn.Linear | nn.MultiheadAttention) or _can_fold(module, None):
        return module.to(dtype)  # or autocast would convert the weights on every call
    if type(module) is MultiheadAttention:
        module.attn.forward = partial(_attend, module.attn)
    elif isinstance(module, ResNet) and not module.deep_stem and _can_fold(module.conv1, module.norm1):
        module.conv1, module.relu = _fused(module.conv1, module.norm1, nn.ReLU(), dtype), nn.Identity()
        setattr(module, module.norm1_name, nn.Identity())
    elif type(module) is nn.Sequential:
        for index in range(len(module) - 1):
            if _can_fold(module[index], module[index + 1]):
                relu = index + 2 < len(module) and type(module[index + 2]) is nn.ReLU
                module[index] = _fused(module[index], module[index + 1], nn.ReLU() if relu else None, dtype)
                for spent in range(index + 1, index + 2 + relu):
                    module[spent] = nn.Identity()
    for name, child in module.named_children():
        setattr(module, name, fuse(child, dtype))
    return module


def _can_fold(conv: nn.Module, norm: nn.Module | None) -> bool:
    # Subclasses, such as deformable or weight-standardised convolutions, compute something else.
    plain = type(conv).__name__ == "Conv2d" and isinstance(conv, nn.Conv2d) and conv.padding_mode == "zeros"
    return plain and (norm is None or (isinstance(norm, nn.modules.batchnorm._BatchNorm) and norm.track_running_stats))


def _is_plain(block: ConvModule) -> bool:
    usual = block.order == ("conv", "norm", "act") and not block.with_explicit_padding and not block.with_spectral_norm
    return usual and _can_fold(block.conv, block.norm)


def _fused(conv: nn.Module, norm: nn.Module | None, activation: nn.Module | None, dtype: torch.dtype) -> FusedConv:
    assert isinstance(conv, nn.Conv2d)
    weight, bias = folded(conv, norm)
    return FusedConv(conv, weight.to(dtype), bias.to(dtype), activation)


def _residual_layers(block: nn.Module) -> list[tuple[nn.Module, nn.Module]]:
    depth = 3 if type(block) is Bottleneck else 2
    layers = [(getattr(block, f"conv{number}"), getattr(block, f"norm{number}")) for number in range(1, depth + 1)]
    return layers if all(_can_fold(*layer) for layer in layers) and not getattr(block, "with_plugins", False) else []


class _FusedResidualBlock(nn.Module):
    def __init__(self, block: BasicBlock, layers: list[tuple[nn.Module, nn.Module]], dtype: torch.dtype) -> None:
        super().__init__()
        *leading, self.last = (_fused(conv, norm, nn.ReLU(), dtype) for conv, norm in layers)
        self.leading = nn.Sequential(*leading)
        self.shortcut = fuse(block.downsample or nn.Identity(), dtype)
        projections = [layer for layer in self.shortcut.children() if isinstance(layer, FusedConv)]
        if len(projections) == 1:
            # A bias with no activation after it would cost a GPU a pass of its own.
            self.last.bias, projections[0].bias = self.last.bias + projections[0].bias, None  # type: ignore[operator]

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.leading(x), self.shortcut(x))


def _attend(
    layer: nn.MultiheadAttention, query: Tensor, key: Tensor, value: Tensor, **masks: Tensor | None
) -> tuple[Tensor, None]:
    """mmcv asks for the attention weights and discards them, which rules out the fused kernels."""
    if layer.in_proj_weight is None or layer.in_proj_bias is None or any(mask is not None for mask in masks.values()):
        return nn.MultiheadAttention.forward(layer, query, key, value, need_weights=False, **masks)[0], None  # type: ignore[arg-type]
    return attend(layer, query.transpose(0, 1), key.transpose(0, 1), value.transpose(0, 1)).transpose(0, 1), None
