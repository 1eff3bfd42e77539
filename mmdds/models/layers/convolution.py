"""Convolution blocks with PyTorch's own initialisation, where mmcv's would differ from the published models'."""

import warnings
from typing import Any

from mmcv.cnn import ConvModule


class PlainConvModule(ConvModule):
    def __init__(self, *geometry: int, **options: Any) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unnecessary conv bias")
            super().__init__(*geometry, **options)

    def init_weights(self) -> None:
        """Keep the layers' defaults."""


def conv_norm(in_channels: int, out_channels: int, size: int, stride: int = 1, silu: bool = False) -> ConvModule:
    activation = dict(type="SiLU") if silu else None
    return PlainConvModule(
        in_channels, out_channels, size, stride, size // 2, norm_cfg=dict(type="BN"), act_cfg=activation
    )


def conv_norm_act(in_channels: int, out_channels: int, activation: str) -> ConvModule:
    """3x3, with a bias before its BatchNorm, as COXNet's have."""
    return PlainConvModule(
        in_channels, out_channels, 3, padding=1, bias=True, norm_cfg=dict(type="BN"), act_cfg=dict(type=activation)
    )
