"""Sensor noise."""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import pdtr
from torch import Tensor

from mmdds.corruptions.randomness import Randomness
from mmdds.ops.transfer import upload

_QUANTILE_BITS = 13


def gaussian_noise(images: Tensor, level: int, random: Randomness) -> Tensor:
    return random.normal(*images.shape[1:], std=255 * (0.08, 0.12, 0.18, 0.26, 0.38)[level]).add_(images)


def speckle_noise(images: Tensor, level: int, random: Randomness) -> Tensor:
    return random.normal(*images.shape[1:], std=(0.15, 0.2, 0.35, 0.45, 0.6)[level]).add_(1).mul_(images)


@lru_cache(maxsize=10)
def _shot_noise_table(photons: int, device: torch.device) -> Tensor:
    """The noisy value for each clean value and quantile of its Poisson distribution, flattened."""
    quantiles = (np.arange(1 << _QUANTILE_BITS) + 0.5) / (1 << _QUANTILE_BITS)
    cumulative = pdtr(np.arange(photons), np.arange(256)[:, None] / 255 * photons)
    counts = np.stack([np.searchsorted(row, quantiles) for row in cumulative])
    return upload((counts / photons * 255).astype(np.uint8).ravel(), device)


def shot_noise(images: Tensor, level: int, random: Randomness) -> Tensor:
    table = _shot_noise_table((60, 25, 12, 5, 3)[level], images.device)
    quantile = random.words(*images.shape[1:]).bitwise_right_shift_(32 - _QUANTILE_BITS)
    index = quantile.bitwise_and_((1 << _QUANTILE_BITS) - 1).add_(images, alpha=1 << _QUANTILE_BITS)
    return table.index_select(0, index.view(-1)).view(images.shape)


def impulse_noise(images: Tensor, level: int, random: Randomness) -> Tensor:
    edge = int((1 - (0.03, 0.06, 0.09, 0.17, 0.27)[level]) * 2**31)
    draws = random.words(*images.shape[1:])
    salt, no_pepper = (draws > edge).view(torch.uint8), (draws > -edge).view(torch.uint8)
    return torch.maximum(no_pepper.mul_(images), salt.mul_(255))
