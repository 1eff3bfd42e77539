"""COXNet's cross-layer fusion module (Peng et al., 2026)."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdds.errors import InputError
from mmdds.models.layers.convolution import conv_norm_act
from mmdds.ops.wavelets import Bands, check_wavelet, dwt2, idwt2


@MODELS.register_module()
class CLFM(nn.Module):
    """Lifts a visible map to the size of a thermal map one level finer, mixing in the thermal low band."""

    def __init__(self, channels: int = 256, wavelet: str = "haar") -> None:
        super().__init__()
        check_wavelet(wavelet)
        self.wavelet = wavelet
        self.upsample = nn.Sequential(
            nn.ConvTranspose2d(channels, channels, 2, 2, bias=False), nn.BatchNorm2d(channels), nn.ReLU()
        )
        self.low, self.high = (conv_norm_act(2 * channels, channels, "ReLU") for _ in range(2))

    def forward(self, visible: Tensor, thermal: Tensor, thermal_bands: Bands | None = None) -> Tensor:
        """visible [B, C, ceil(H / 2), ceil(W / 2)] and thermal [B, C, H, W] -> [B, C, H, W].

        `thermal_bands` saves transforming the thermal map again, if the caller has done so.
        """
        thermal_low = (thermal_bands or dwt2(thermal, self.wavelet)).ll
        if visible.shape != thermal_low.shape:
            raise InputError(
                f"CLFM needs a visible map of half the thermal one's size, "
                f"not {list(visible.shape)} and {list(thermal.shape)}"
            )
        bands = dwt2(self.upsample(visible), self.wavelet)
        mixed = self.low(torch.cat([thermal_low, bands.ll], 1))
        gate = self.high(torch.cat([bands.lh, bands.hl], 1)).permute(0, 2, 3, 1).softmax(3).permute(0, 3, 1, 2)
        return idwt2(
            bands._replace(ll=torch.addcmul(mixed, mixed, gate).to(mixed.dtype)), thermal.shape[2:], self.wavelet
        )
