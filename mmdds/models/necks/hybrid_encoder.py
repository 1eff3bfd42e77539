"""RT-DETR's hybrid encoder: attention on the coarsest map, then convolutional fusion across scales."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmdds.models.layers.convolution import conv_norm
from mmdds.ops.attention import attend
from mmdds.ops.fused_conv import FusedConv, folded
from mmdds.ops.precision import no_autocast


class RepUnit(nn.Module):
    """A 3x3 and a 1x1 branch, which fold into one convolution for inference."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = conv_norm(channels, channels, 3), conv_norm(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.conv1(x) + self.conv2(x))

    def fused(self, dtype: torch.dtype) -> FusedConv:
        (wide, wide_bias), (point, point_bias) = (
            folded(branch.conv, branch.norm) for branch in (self.conv1, self.conv2)
        )
        weight, bias = wide + F.pad(point, [1] * 4), wide_bias + point_bias
        return FusedConv(self.conv1.conv, weight.to(dtype), bias.to(dtype), nn.SiLU())


class FusionBlock(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (conv_norm(2 * channels, hidden, 1, silu=True) for _ in range(2))
        self.bottlenecks = nn.Sequential(*(RepUnit(hidden) for _ in range(3)))
        self.conv3 = nn.Identity() if hidden == channels else conv_norm(hidden, channels, 1, silu=True)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        joined = torch.cat([first, second], 1)
        return self.conv3(self.bottlenecks(self.conv1(joined)) + self.conv2(joined))


class EncoderLayer(nn.Module):
    def __init__(self, channels: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(channels, heads)
        self.linear1, self.linear2 = nn.Linear(channels, hidden), nn.Linear(hidden, channels)
        self.norm1, self.norm2 = nn.LayerNorm(channels), nn.LayerNorm(channels)

    def forward(self, features: Tensor) -> Tensor:
        channels, height, width = features.shape[1:]
        x = features.flatten(2).transpose(1, 2)
        placed = x + position_table(height, width, channels, x.device)
        x = self.norm1(x + attend(self.self_attn, placed, placed, x))
        x = self.norm2(x + self.linear2(F.gelu(self.linear1(x))))
        return x.unflatten(1, (height, width)).permute(0, 3, 1, 2)


def position_table(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """[H * W, C]: sines and cosines of the row, then of the column, for tokens in row-major order."""
    rates = 10000 ** (torch.arange(channels // 4, device=device) * (-4 / channels))
    rows, columns = (torch.arange(side, device=device)[:, None] * rates for side in (height, width))
    rows, columns = (torch.cat([angles.sin(), angles.cos()], 1) for angles in (rows, columns))
    return torch.cat([rows[:, None].expand(-1, width, -1), columns[None].expand(height, -1, -1)], 2).flatten(0, 1)


@MODELS.register_module()
class HybridEncoder(BaseModule):
    """Maps at strides that double, fine to coarse -> as many maps of `channels`. `hidden_channels` is the fusion's."""

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        hidden_channels: int = 256,
        num_heads: int = 8,
        feedforward_channels: int = 1024,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        steps = range(len(in_channels) - 1)
        self.input_proj = nn.ModuleList(conv_norm(width, channels, 1) for width in in_channels)
        self.attention = EncoderLayer(channels, num_heads, feedforward_channels)
        self.lateral_convs = nn.ModuleList(conv_norm(channels, channels, 1, silu=True) for _ in steps)
        self.fpn_blocks = nn.ModuleList(FusionBlock(channels, hidden_channels) for _ in steps)
        self.downsample_convs = nn.ModuleList(conv_norm(channels, channels, 3, 2, silu=True) for _ in steps)
        self.pan_blocks = nn.ModuleList(FusionBlock(channels, hidden_channels) for _ in steps)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        *finer, coarsest = (project(feature) for project, feature in zip(self.input_proj, features, strict=True))
        current, laterals = self.attention(coarsest), []
        for lateral, block, below in zip(self.lateral_convs, self.fpn_blocks, reversed(finer), strict=True):
            laterals.append(lateral(current))
            current = block(upsample_twice(laterals[-1]), below)
        outputs = [current]
        for downsample, block, above in zip(self.downsample_convs, self.pan_blocks, reversed(laterals), strict=True):
            outputs.append(block(downsample(outputs[-1]), above))
        return tuple(outputs)


def upsample_twice(features: Tensor) -> Tensor:
    with no_autocast(features.device):  # which would widen the map to float32
        return F.interpolate(features, scale_factor=2.0)
