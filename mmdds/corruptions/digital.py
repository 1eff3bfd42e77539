"""Warping and loss of resolution."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from mmdds.corruptions.filters import correlate_separably, gaussian_taps, resample
from mmdds.corruptions.randomness import Randomness
from mmdds.ops.transfer import upload


def elastic_transform(images: Tensor, level: int, random: Randomness) -> Tensor:
    height, width = images.shape[2:]
    strength = (12.5, 16.25, 21.25, 25, 30)[level] * 0.005 * height
    down, across = gaussian_taps(0.01 * height, truncate=3), gaussian_taps(0.01 * width, truncate=3)
    jitter = _mirror(_mirror(random.symmetric(2, height, width), len(down) // 2, 2), len(across) // 2, 3)
    shift = correlate_separably(jitter, down * strength, across)
    columns, rows = (torch.arange(side, device=images.device) + (1 - side) / 2 for side in (width, height))
    grid = torch.stack([(shift[:, 0] + columns).mul_(2 / width), (shift[:, 1] + rows[:, None]).mul_(2 / height)], -1)
    return F.grid_sample(images.float(), grid, padding_mode="reflection", align_corners=False)


def _mirror(images: Tensor, margin: int, axis: int) -> Tensor:
    """Pad by reflection with the edge pixel repeated, which torch's padding modes lack."""
    before, after = images.narrow(axis, 0, margin), images.narrow(axis, images.shape[axis] - margin, margin)
    return torch.cat([before.flip(axis), images, after.flip(axis)], axis)


@lru_cache(maxsize=256)
def _pixel_blocks(length: int, blocks: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Pillow's box and nearest filters on one axis: each block's members and weights, and each pixel's block."""
    scale = length / blocks
    centres = (np.arange(blocks) + 0.5) * scale
    first, stop = (centres - scale / 2 + 0.5).astype(int), (centres + scale / 2 + 0.5).astype(int).clip(max=length)
    members = first + np.arange((stop - first).max())[:, None]
    position = (members - centres + 0.5) * (1 / scale)
    inside = (members < stop) & (position > -0.5) & (position <= 0.5)
    ramp = Image.fromarray(np.arange(blocks, dtype=np.int32)[None])
    nearest = np.asarray(ramp.resize((length, 1), Image.Resampling.NEAREST))[0].astype(np.int64)
    weights = (inside / inside.sum(0)).astype(np.float32)[..., None]
    return upload(members.clip(max=length - 1), device), upload(weights, device), upload(nearest, device)


def pixelate(images: Tensor, level: int, random: Randomness) -> Tensor:
    kept = (0.6, 0.5, 0.4, 0.3, 0.25)[level]
    rows, columns = (_pixel_blocks(side, int(side * kept), images.device) for side in images.shape[2:])
    small = images
    # Whole rows are quick to gather, so each axis is reduced while it runs down the image.
    for members, weights, _ in (rows, columns):
        total = small.index_select(2, members[0]) * weights[0]
        for member, weight in zip(members[1:], weights[1:], strict=True):
            total.addcmul_(small.index_select(2, member), weight)
        small = total.add_(0.501).short().to(torch.uint8).transpose(2, 3).contiguous()
    wide = small.gather(3, columns[2].expand(*small.shape[:3], -1))
    return wide.index_select(2, rows[2])


def super_resolution(images: Tensor, level: int, random: Randomness) -> Tensor:
    """What a super-resolution network is given: the image shrunk, then enlarged again."""
    factor, mode = ((2, "bilinear"), (3, "bilinear"), (4, "bicubic"), (4, "area"), (8, "area"))[level]
    height, width = images.shape[2:]
    small = resample(images.float(), (height // factor, width // factor), mode).round_().clamp_(0, 255)
    return resample(small, (height, width), "bicubic").round_()
