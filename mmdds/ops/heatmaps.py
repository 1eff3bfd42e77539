"""Maps drawn from padded boxes [B, K, 4], of which `used` [B, K] are real, with no loop over boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor


def _on_grid(boxes: Tensor, image_shape: Sequence[int], grid: Sequence[int]) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For y and then x: the boxes' near and far edges in cells [B, K, 1], and the cells' indices."""
    return [
        (
            boxes[..., near, None] * (cells / pixels),
            boxes[..., near + 2, None] * (cells / pixels),
            torch.arange(cells, device=boxes.device),
        )
        for near, pixels, cells in zip((1, 0), image_shape, grid, strict=True)
    ]


def _peak_of_products(rows: Tensor, columns: Tensor) -> Tensor:
    """max over K of rows [B, K, H] x columns [B, K, W], a few boxes at a time so that memory stays bounded."""
    step = max(1, (1 << 25) // (len(rows) * rows.shape[2] * columns.shape[2]))
    parts = zip(rows.split(step, 1), columns.split(step, 1), strict=True)
    return torch.stack([(down[..., None] * across[:, :, None]).amax(1) for down, across in parts]).amax(0)


def centre_heatmap(
    boxes: Tensor, used: Tensor, image_shape: Sequence[int], grid: Sequence[int], min_sigma: float
) -> Tensor:
    """TDS's target [B, H, W]: a truncated Gaussian at each box's rounded centre, or at the cell nearest to it."""
    axes = _on_grid(boxes, image_shape, grid)
    sigma = (torch.maximum(*(far - near for near, far, _ in axes)) / 3).clamp(min=min_sigma)
    profiles = []
    for near, far, cells in axes:
        peak = ((near + far) / 2).round().clamp(0, len(cells) - 1)
        distance = (cells - peak).abs()
        drawn = used[..., None] & (distance <= (3 * sigma).floor() + 1)
        profiles.append(torch.exp(-0.5 * (distance / sigma) ** 2) * drawn)
    return _peak_of_products(*profiles)


def saliency_map(boxes: Tensor, used: Tensor, image_shape: Sequence[int], grid: Sequence[int]) -> Tensor:
    """DDSRN's target [B, H, W]: Gaussians with a sigma of a sixth of each side, and at least a pixel."""
    profiles = []
    for (near, far, cells), pixels in zip(_on_grid(boxes, image_shape, grid), image_shape, strict=True):
        sigma = ((far - near) / 6).clamp(min=len(cells) / pixels)
        profiles.append(torch.exp(-0.5 * ((cells + 0.5 - (near + far) / 2) / sigma) ** 2) * used[..., None])
    return _peak_of_products(*profiles)


def overlap_counts(boxes: Tensor, used: Tensor, image_shape: Sequence[int], grid: Sequence[int]) -> Tensor:
    """How many boxes touch each cell, [B, H, W]."""
    rows, columns = ((cells + 1 > near) & (cells < far) for near, far, cells in _on_grid(boxes, image_shape, grid))
    return (rows & used[..., None]).float().transpose(1, 2) @ columns.float()


def region_counts(boxes: Tensor, used: Tensor, image_shape: Sequence[int], grid: Sequence[int]) -> Tensor:
    """How many of COXNet's KL regions (boxes grown by half, then truncated to cells) cover each cell, [B, H, W]."""
    margin = (boxes[..., 2:] - boxes[..., :2]) / 4
    grown = torch.cat([boxes[..., :2] - margin, boxes[..., 2:] + margin], 2)
    rows, columns = (
        (cells >= near.floor()) & (cells < far.floor().clamp(max=len(cells) - 1))
        for near, far, cells in _on_grid(grown, image_shape, grid)
    )
    return (rows & used[..., None]).float().transpose(1, 2) @ columns.float()
