"""Full-reference image measures. Each maps two uint8 RGB batches [B, 3, H, W] to [B]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.corruptions.filters import correlate_separably, gaussian_taps

LPIPS_SIDE = 256
MAX_PSNR = 100.0


def psnr(reference: Tensor, degraded: Tensor) -> Tensor:
    """In decibels; identical images get `MAX_PSNR`."""
    error = (reference.float() - degraded).square_().mean((1, 2, 3))
    return (10 * torch.log10(255**2 / error)).clamp_(max=MAX_PSNR)


def ssim(reference: Tensor, degraded: Tensor) -> Tensor:
    """Wang et al. (2004): an 11x11 Gaussian window of sigma 1.5, averaged over positions and channels."""
    taps = gaussian_taps(1.5, truncate=3.5)
    x, y = reference.float() - 128, degraded.float() - 128  # centred, since variances are differences of squares
    mean_x, mean_y, squares, product = (correlate_separably(z, taps, taps) for z in (x, y, x * x + y * y, x * y))
    structure = (2 * (product - mean_x * mean_y) + 7.65**2) / (squares - mean_x**2 - mean_y**2 + 7.65**2)
    mean_x, mean_y = mean_x + 128, mean_y + 128
    return ((2 * mean_x * mean_y + 2.55**2) / (mean_x**2 + mean_y**2 + 2.55**2) * structure).mean((1, 2, 3))


def lpips_distance(model: nn.Module, reference: Tensor, degraded: Tensor) -> Tensor:
    """LPIPS at 256x256, as in the DDS paper. One reference is compared with each of `degraded`, or each with each."""
    first, second = (
        F.interpolate(images.float(), (LPIPS_SIDE,) * 2, mode="bilinear", antialias=True) / 127.5 - 1
        for images in (reference, degraded)
    )
    return model(first, second).flatten()
