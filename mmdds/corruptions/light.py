"""Changes of brightness, contrast and colour."""

import torch
from torch import Tensor

from mmdds.corruptions.filters import brightest_channel
from mmdds.corruptions.randomness import Randomness

_GAMMA = 2.2


def brightness(images: Tensor, level: int, random: Randomness) -> Tensor:
    """Raise the HSV value, which scales the three channels alike. Black has no hue and turns grey."""
    value = brightest_channel(images).float()
    raised = (value + 255 * (0.1, 0.2, 0.3, 0.4, 0.5)[level]).clamp_(max=255)
    black = (1 - value).clamp_(min=0)
    return images.float().add_(black).mul_(raised.div_(value.add_(black)))


def contrast(images: Tensor, level: int, random: Randomness) -> Tensor:
    kept = (0.4, 0.3, 0.2, 0.1, 0.05)[level]
    pixels = images.float()
    # Row sums are exact in float32, so the mean does not depend on the order of summation.
    mean = (pixels.sum(3, keepdim=True).double().sum(2, keepdim=True) / images.shape[2:].numel()).float()
    return pixels.mul_(kept).add_(mean * (1 - kept))


def saturate(images: Tensor, level: int, random: Randomness) -> Tensor:
    """Scale and shift the HSV saturation. Grey has hue 0, so it turns red."""
    scale, shift = ((0.3, 0), (0.1, 0), (2, 0), (5, 0.1), (20, 0.2))[level]
    value = brightest_channel(images).float()
    below = value - images
    chroma = brightest_channel(below)
    wanted = torch.minimum(chroma * scale + value * shift, value)
    below[:, 1:] += (1 - chroma).clamp_(min=0)
    return below.mul_(wanted.div_(chroma.clamp_(min=1)).neg_()).add_(value)


def low_light(images: Tensor, level: int, random: Randomness) -> Tensor:
    """Underexpose by 2 to 6 stops in linear light, with the shot and read noise of a small sensor."""
    full_well, read_noise = 2000.0, 1.5  # electrons
    electrons = images.float().div_(255).pow_(_GAMMA).mul_(full_well / 2 ** (level + 2))
    electrons += random.normal(*images.shape[1:]).mul_((electrons + read_noise**2).sqrt_())
    return electrons.clamp_(min=0).div_(full_well).pow_(1 / _GAMMA).mul_(255)
