"""A small U-Net that restores images."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class _Block(nn.Module):
    """A residual block whose channels are weighted by the whole image, which tells it what the corruption is."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.context = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.first(x).relu()
        return x + self.second(y * self.context(y.mean((2, 3), keepdim=True)).sigmoid())


class RestorationNetwork(nn.Module):
    """RGB in [0, 1], of any size, to the same. It predicts a correction, which starts at zero."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]
        self.stem, self.correction = nn.Conv2d(12, width, 3, padding=1), nn.Conv2d(width, 12, 3, padding=1)
        self.encoders, self.decoders = (nn.ModuleList(_Block(w) for w in widths[:-1]) for _ in range(2))
        self.downs = nn.ModuleList(nn.Conv2d(w, 2 * w, 2, 2) for w in widths[:-1])
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[:-1])
        self.middle = nn.Sequential(_Block(widths[-1]), _Block(widths[-1]))
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        padded = F.pad(images - 0.5, (0, -width % 8, 0, -height % 8), mode="replicate")
        x, skips = self.stem(F.pixel_unshuffle(padded, 2).contiguous(memory_format=torch.channels_last)), []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for decoder, up in zip(reversed(self.decoders), reversed(self.ups), strict=True):
            x = decoder(up(x) + skips.pop())
        return images + F.pixel_shuffle(self.correction(x), 2)[..., :height, :width]
