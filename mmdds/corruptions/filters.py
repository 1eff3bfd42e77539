"""Linear filters and resampling that several corruptions use. Images are float32 [B, C, H, W]."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.ops.transfer import upload

_MOST_DIRECT_TAPS = 17


def gaussian_taps(sigma: float, truncate: float = 4.0) -> np.ndarray:
    radius = int(truncate * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


@lru_cache(maxsize=256)
def _transform_length(length: int) -> int:
    """The next length that transforms quickly. They are few, since a GPU builds a plan for each."""
    return min(base << max(0, math.ceil(math.log2(length / base))) for base in (8, 9, 10, 12, 14))


def correlate(padded: Tensor, kernels: np.ndarray) -> Tensor:
    """Correlate by FFT with one kernel [h, w], or one for each image [B, h, w]; only full overlaps are returned."""
    height, width = padded.shape[-2:]
    size = _transform_length(height), _transform_length(width)
    kernel = upload(kernels.astype(np.float32) / math.prod(size), padded.device)[..., None, :, :].flip(-2, -1)
    spectrum = torch.fft.rfft2(padded, size).mul_(torch.fft.rfft2(kernel, size))
    filtered = torch.fft.irfft2(spectrum, size, norm="forward")
    return filtered[..., kernel.shape[-2] - 1 : height, kernel.shape[-1] - 1 : width]


def correlate_separably(padded: Tensor, down: np.ndarray, across: np.ndarray) -> Tensor:
    if max(len(down), len(across)) > _MOST_DIRECT_TAPS:
        return correlate(padded, np.outer(down, across))
    return _correlate_axis(_correlate_axis(padded, down, 2), across, 3)


def _correlate_axis(padded: Tensor, taps: np.ndarray, axis: int) -> Tensor:
    if padded.is_cuda and padded.shape[1] > 1:
        kernel = upload(np.tile(taps, (padded.shape[1], 1, 1)), padded.device).unsqueeze(5 - axis)
        return F.conv2d(padded, kernel, groups=padded.shape[1])
    # On a CPU, shifted sums beat a convolution over so few channels.
    length = padded.shape[axis] - len(taps) + 1
    total = padded.narrow(axis, 0, length) * float(taps[0])
    for offset, tap in enumerate(taps[1:].tolist(), 1):
        total.add_(padded.narrow(axis, offset, length), alpha=tap)
    return total


def smooth(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur with repeated edges."""
    taps = gaussian_taps(sigma)
    return correlate_separably(F.pad(images, [len(taps) // 2] * 4, mode="replicate"), taps, taps)


def streak(images: Tensor, weights: np.ndarray, degrees: np.ndarray) -> Tensor:
    """Smear each image along its own direction; step i away from a pixel counts `weights[i]`."""
    steps, angles = np.arange(len(weights)), np.deg2rad(degrees)[:, None]
    down, across = (np.ceil(steps * part - 0.5).astype(int) for part in (np.sin(angles), np.cos(angles)))
    within = (np.abs(down) < images.shape[2]) & (np.abs(across) < images.shape[3])
    # The margin does not depend on the angles, so neither does an image's arithmetic on its batch.
    reach = len(weights) - 1
    kernels = np.zeros((len(degrees), 2 * reach + 1, 2 * reach + 1), np.float32)
    np.add.at(kernels, (np.arange(len(degrees))[:, None], down + reach, across + reach), weights * within)
    return correlate(F.pad(images, [reach] * 4, mode="replicate"), kernels)


def fading_weights(radius: int, sigma: float) -> np.ndarray:
    """One side of a Gaussian, for `streak`, without the tail that cannot change an 8-bit value."""
    weights = np.exp(-0.5 * (np.arange(2 * radius + 1) / sigma) ** 2)
    return (weights / weights.sum())[weights > 1e-5]


def resample(images: Tensor, size: Sequence[int], mode: str, align_corners: bool | None = None) -> Tensor:
    # Given three channels, torch picks its CPU kernel by the thread count, and the kernels round differently.
    planes = F.interpolate(images.flatten(0, 1)[:, None], size, mode=mode, align_corners=align_corners)
    return planes.view(*images.shape[:2], *size)


def magnify(images: Tensor, factor: float) -> Tensor:
    """Enlarge by `factor` on SciPy's grid, where the corner samples stay in place."""
    size = [round(side * factor) for side in images.shape[2:]]
    enlarged = resample(images, size, "bilinear", align_corners=True)
    for axis, (old, new) in enumerate(zip(images.shape[2:], size, strict=True), 2):
        # The benchmark's last row or column is black whenever rounding puts its coordinate past the edge.
        if (new - 1) * ((old - 1) / (new - 1)) > old - 1:
            enlarged.select(axis, -1).zero_()
    return enlarged


def brightest_channel(images: Tensor) -> Tensor:
    return torch.maximum(torch.maximum(images[:, :1], images[:, 1:2]), images[:, 2:])


def luma(images: Tensor) -> Tensor:
    return (images[:, :1] * 0.299).add_(images[:, 1:2], alpha=0.587).add_(images[:, 2:], alpha=0.114)
