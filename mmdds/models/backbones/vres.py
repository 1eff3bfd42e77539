"""VRes, the small "virtual ResNet" of SuObjectDetection."""

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmdds.errors import InputError


def conv_block(in_channels: int, out_channels: int, stride: int = 1) -> ConvModule:
    """3x3 convolution, BatchNorm and LeakyReLU."""
    activation = dict(type="LeakyReLU", negative_slope=0.1)
    return ConvModule(in_channels, out_channels, 3, stride, 1, norm_cfg=dict(type="BN"), act_cfg=activation)


class SpatialAttention(nn.Module):
    """One head of self-attention over positions, with a residual."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(channels, 3 * channels)

    def forward(self, features: Tensor) -> Tensor:
        channels = features.shape[1]
        projected = self.query_key_value(features.flatten(2).transpose(1, 2)[:, None])
        # Fused attention, which never stores the position-by-position matrix, needs a multiple of 8 channels.
        query, key, value = (F.pad(part, (0, -channels % 8)) for part in projected.chunk(3, -1))
        attended = F.scaled_dot_product_attention(query, key, value, scale=channels**-0.5)
        return features + attended[:, 0, :, :channels].transpose(1, 2).reshape(features.shape)


class Stage(nn.Module):
    """Halves the size and widens by half: a convolutional branch beside a parallel reduction."""

    def __init__(self, channels: int, depth: int, attention: bool) -> None:
        super().__init__()
        layers = [conv_block(channels, channels) for _ in range(depth)]
        layers += [SpatialAttention(channels)] if attention else []
        self.residual = nn.Sequential(*layers, conv_block(channels, channels, stride=2))
        self.strided = conv_block(channels, channels, stride=2)
        self.merge = conv_block(3 * channels, channels // 2)

    def forward(self, features: Tensor) -> Tensor:
        # Padded by hand, to keep clear of CUDA's channels-last backward pass for a padded average.
        average = F.avg_pool2d(F.pad(features, [1] * 4), 3, 2) if features.is_cuda else F.avg_pool2d(features, 3, 2, 1)
        reductions = self.strided(features), F.max_pool2d(features, 3, 2, 1), average
        return torch.cat([self.residual(features), self.merge(torch.cat(reductions, 1))], 1)


@MODELS.register_module()
class VRes(BaseModule):
    """Returns one map, at stride 2 ** `down_sample`, with `out_channels` channels.

    Args:
        mid_scale: the first width; each stage multiplies it by 1.5, rounding down.
        down_sample: the number of stages.
        depth: convolutions in each stage's residual branch.
        attention_stages: how many of the last stages have self-attention.
    """

    def __init__(
        self,
        mid_scale: int = 16,
        down_sample: int = 5,
        depth: int = 2,
        attention_stages: int = 2,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if mid_scale < 2 or down_sample < 1:
            raise InputError(f"VRes needs mid_scale >= 2 and down_sample >= 1, not {mid_scale} and {down_sample}")
        self.stem, self.stages, self.out_channels = conv_block(3, mid_scale), nn.Sequential(), mid_scale
        for index in range(down_sample):
            self.stages.append(Stage(self.out_channels, depth, index >= down_sample - attention_stages))
            self.out_channels += self.out_channels // 2

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.stages(self.stem(images.contiguous(memory_format=torch.channels_last))),)
