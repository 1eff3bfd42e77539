"""Convolution blocks with PyTorch's own initialisation, where mmcv's would differ from the published models'."""

from mmcv.cnn import ConvModule


class PlainConvModule(ConvModule):
    def init_weights(self) -> None:
        """Keep the layers' defaults."""


def conv_norm(in_channels: int, out_channels: int, size: int, stride: int = 1, silu: bool = False) -> ConvModule:
    activation = dict(type="SiLU") if silu else None
    return PlainConvModule(
        in_channels, out_channels, size, stride, size // 2, norm_cfg=dict(type="BN"), act_cfg=activation
    )
