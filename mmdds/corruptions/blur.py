"""Blur from the lens, from glass and from motion."""

import math

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.corruptions.filters import correlate, fading_weights, magnify, smooth, streak
from mmdds.corruptions.randomness import Randomness

# Five doublings follow a chain of 32 copies; a longer one starts at under one pixel in 10^11.
_POINTER_JUMPS = 5


def gaussian_blur(images: Tensor, level: int, random: Randomness) -> Tensor:
    return smooth(images.float(), (1, 2, 3, 4, 6)[level])


def defocus_blur(images: Tensor, level: int, random: Randomness) -> Tensor:
    radius, softness = ((3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5))[level]
    reach, window = max(radius, 8), 3 if radius <= 8 else 5
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (x * x + y * y <= radius * radius).astype(np.float32)
    kernel = cv2.GaussianBlur(disc / disc.sum(), (window, window), softness)
    return correlate(F.pad(images.float(), [reach] * 4, mode="reflect"), kernel)


def motion_blur(images: Tensor, level: int, random: Randomness) -> Tensor:
    radius, sigma = ((10, 3), (15, 5), (15, 8), (15, 12), (20, 15))[level]
    return streak(images.float(), fading_weights(radius, sigma), random.scalars(-45, 45))


def zoom_blur(images: Tensor, level: int, random: Randomness) -> Tensor:
    stop, step = ((1.11, 0.01), (1.16, 0.01), (1.21, 0.02), (1.26, 0.02), (1.31, 0.03))[level]
    factors = np.arange(1, stop, step).tolist()
    height, width = images.shape[2:]
    pixels = images.float()
    total = pixels * 2  # the image, and its zoom by 1
    for factor in factors[1:]:
        rows, columns = math.ceil(height / factor), math.ceil(width / factor)
        centre = pixels.narrow(2, (height - rows) // 2, rows).narrow(3, (width - columns) // 2, columns)
        total += magnify(centre, factor)[..., :height, :width]
    return total.div_(len(factors) + 1)


def glass_blur(images: Tensor, level: int, random: Randomness) -> Tensor:
    sigma, reach, rounds = ((0.7, 1, 2), (0.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2))[level]
    height, width = images.shape[2:]
    offsets = random.symmetric(rounds, 2, height - 2 * reach, width - 2 * reach).mul_(reach).floor_().int()
    source = copy_sources(offsets[:, 0], reach)
    for later in range(1, rounds):
        source = source.index_select(0, copy_sources(offsets[:, later], reach))
    planes = smooth(images.float(), sigma).add_(1e-4).floor_().transpose(0, 1).flatten(1)
    shuffled = torch.stack([plane.index_select(0, source).view(-1, height, width) for plane in planes], 1)
    return smooth(shuffled, sigma)


def copy_sources(offsets: Tensor, reach: int) -> Tensor:
    """Where each pixel's value comes from after one round of the benchmark's glass shuffle, as flat indices.

    The benchmark visits the inner pixels from last to first, and each copies its neighbour at `offsets`
    [B, (dy, dx), H - 2 reach, W - 2 reach]. A neighbour visited earlier has itself copied already, so values travel
    along chains, which pointer jumping resolves in parallel.
    """
    batch, height, width = len(offsets), offsets.shape[2] + 2 * reach, offsets.shape[3] + 2 * reach
    shift = torch.add(offsets[:, 1], offsets[:, 0], alpha=width)
    shift = F.pad(shift, [reach + 1, reach - 1, reach + 1, reach - 1]).view(-1)
    own = torch.arange(batch * height * width, dtype=torch.int32, device=offsets.device)
    if reach == 1:  # offsets are -1 or 0, so no neighbour has been visited
        return own + shift
    chain_end = shift.clamp(min=0).add_(own)
    for _ in range(_POINTER_JUMPS):
        chain_end = chain_end.index_select(0, chain_end)
    return (own + shift).index_select(0, chain_end)
