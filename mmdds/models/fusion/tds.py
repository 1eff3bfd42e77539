"""Thermal detail selection."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdds.models.layers.convolution import conv_norm_act
from mmdds.ops.wavelets import Bands, check_wavelet, dwt2, idwt2


@MODELS.register_module()
class TDS(nn.Module):
    """Weights a thermal map's detail bands by a learnt map of where the detail belongs to objects.

    It starts as the identity. With `knockout`, it is the identity again in eval mode (s = 1, k = 0).
    """

    def __init__(self, channels: int = 256, wavelet: str = "haar", knockout: bool = False) -> None:
        super().__init__()
        check_wavelet(wavelet)
        self.wavelet, self.knockout, width = wavelet, knockout, max(channels // 2, 32)
        self.describe = conv_norm_act(3 * channels, width, "SiLU")
        last = nn.Conv2d(16, 1, 3, padding=1)
        last.weight, last.bias = nn.Parameter(torch.randn_like(last.weight) * 0.001), nn.Parameter(torch.zeros(1))
        self.gate = nn.Sequential(nn.Conv2d(channels + width, 16, 3, padding=1), nn.SiLU(), last)
        self.s, self.k = nn.Parameter(torch.ones(3)), nn.Parameter(torch.zeros(3))

    def forward(self, thermal: Tensor, bands: Bands | None = None) -> tuple[Tensor, Tensor]:
        """[B, C, H, W] -> the refined map, and the relevance map [B, 1, ceil(H / 2), ceil(W / 2)] in float32."""
        low, *details = bands or dwt2(thermal, self.wavelet)
        relevance = self.gate(torch.cat([low, self.describe(torch.cat(details, 1))], 1)).float().sigmoid()
        if self.knockout and not self.training:
            return thermal, relevance
        gains = self.s[:, None, None] * (1 + self.k[:, None, None] * (relevance - relevance.mean((2, 3), keepdim=True)))
        # Only the change goes through the inverse transform: half precision cannot tell a gain of 1.001 from 1.
        changes = (band * gain for band, gain in zip(details, (gains - 1).to(low.dtype).split(1, 1), strict=True))
        return thermal + idwt2(Bands(torch.zeros_like(low), *changes), thermal.shape[2:], self.wavelet), relevance
