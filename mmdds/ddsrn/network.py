"""The Detection Degradation Score Regression Network. Attribute names are those of the authors' checkpoint."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.errors import InputError

MIN_SIDE = 32
PIXELS_PER_PASS = {"cpu": 1 << 18, "cuda": 1 << 21}  # a larger batch is no faster


class Prediction(NamedTuple):
    """The predicted DDS [B]; the degradation map (0 to 1) and the saliency logits, both [B, 1, H / 4, W / 4]."""

    score: Tensor
    degradation: Tensor
    saliency_logits: Tensor


def resize(features: Tensor, size: Sequence[int]) -> Tensor:
    if features.shape[2:] == tuple(size):
        return features
    return F.interpolate(features, list(size), mode="bilinear").to(features.dtype)


class _ChannelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 16, 4)
        self.fc1, self.fc2 = nn.Conv2d(channels, hidden, 1, bias=False), nn.Conv2d(hidden, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.cat([x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)], 2)
        return x * self.fc2(self.fc1(pooled).relu()).sum(2, keepdim=True).sigmoid()


class _SpatialAttention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 1, size, padding=size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv1(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()


class _Block(nn.Module):
    def __init__(self, in_channels: int, channels: int, attention_size: int) -> None:
        super().__init__()
        self.conv1, self.gn1 = nn.Conv2d(in_channels, channels, 3, padding=1), nn.GroupNorm(8, channels)
        self.conv2, self.gn2 = nn.Conv2d(channels, channels, 3, padding=1), nn.GroupNorm(8, channels)
        self.ca, self.sa = _ChannelAttention(channels), _SpatialAttention(attention_size)
        self.shortcut = nn.Identity() if in_channels == channels else nn.Conv2d(in_channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.gn2(self.conv2(F.gelu(self.gn1(self.conv1(x)))))
        return F.gelu(self.sa(self.ca(y)) + self.shortcut(x))


class _Encoder(nn.Module):
    def __init__(self, w: int) -> None:
        super().__init__()
        first = nn.Conv2d(3, w // 2, 3, 2, 1), nn.GroupNorm(4, w // 2), nn.GELU()
        self.stem = nn.Sequential(*first, nn.Conv2d(w // 2, w, 3, 2, 1), nn.GroupNorm(8, w), nn.GELU())
        self.enc1, self.enc2, self.enc3, self.enc4 = (_Block(w << i, w << i, k) for i, k in enumerate((3, 5, 7, 7)))
        self.down1, self.down2, self.down3 = (nn.Conv2d(w << i, 2 * w << i, 3, 2, 1) for i in range(3))
        self.reduce_2, self.reduce_3, self.reduce_4 = (nn.Conv2d(2 * w << i, w << i, 1) for i in range(3))
        self.smooth_s4, self.smooth_s8, self.smooth_s16, self.smooth_s32 = (_Block(w << i, 2 * w, 3) for i in range(4))

    def forward(self, images: Tensor) -> list[Tensor]:
        """Maps at strides 4, 8, 16 and 32."""
        c1 = self.enc1(self.stem(images.contiguous(memory_format=torch.channels_last)))
        c2 = self.enc2(self.down1(c1))
        c3 = self.enc3(self.down2(c2))
        p4 = self.enc4(self.down3(c3))
        p3 = c3 + resize(self.reduce_4(p4), c3.shape[2:])
        p2 = c2 + resize(self.reduce_3(p3), c2.shape[2:])
        p1 = c1 + resize(self.reduce_2(p2), c1.shape[2:])
        return [self.smooth_s4(p1), self.smooth_s8(p2), self.smooth_s16(p3), self.smooth_s32(p4)]


class DDSRNNetwork(nn.Module):
    """Predicts the DDS of a pair of RGB images in [0, 1]. The published `width` is 64; any multiple of 8 works."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        if width < 8 or width % 8:
            raise InputError(f"DDSRN's width must be a multiple of 8, not {width}")
        self.encoder = _Encoder(width)
        self.fusion = nn.Sequential(
            nn.Conv2d(8 * width, 4 * width, 3, padding=1), nn.GroupNorm(16, 4 * width), nn.GELU()
        )
        self.obj_head, self.deg_head = (
            nn.Sequential(nn.Conv2d(4 * width, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, 1, 1))
            for _ in range(2)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, reference: Tensor, degraded: Tensor) -> Prediction:
        """Both are [B, 3, H, W]; one reference may also stand for all B."""
        return self.compare(self.encoder(reference), self.encoder(degraded))

    def compare(self, reference: Sequence[Tensor], degraded: Sequence[Tensor]) -> Prediction:
        changes = [resize((a - b).abs(), reference[0].shape[2:]) for a, b in zip(reference, degraded, strict=True)]
        fused = self.fusion(torch.cat(changes, 1))
        logits, degradation = self.obj_head(fused).float(), self.deg_head(fused).float().sigmoid()
        saliency = logits.sigmoid()
        return Prediction(
            (degradation * saliency).sum((1, 2, 3)) / (saliency.sum((1, 2, 3)) + 1e-7), degradation, logits
        )
