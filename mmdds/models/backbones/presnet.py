"""RT-DETR's ResNet-D."""

from typing import Any

from mmdet.models.backbones import ResNetV1d
from mmdet.registry import MODELS
from torch import nn


@MODELS.register_module()
class PResNet(ResNetV1d):
    """`ResNetV1d`, except that the first block always has a projection shortcut, even from 64 channels to 64."""

    def __init__(self, depth: int, zero_init_residual: bool = False, **resnet: Any) -> None:
        super().__init__(depth=depth, zero_init_residual=zero_init_residual, **resnet)
        first = self.layer1[0]
        if first.downsample is None:
            first.downsample = nn.Sequential(nn.Identity(), nn.Conv2d(64, 64, 1, bias=False), nn.BatchNorm2d(64))
        first.downsample[0] = nn.Identity()  # in place of a 1x1 pool
        self._freeze_stages()
