"""The sampling step of multi-scale deformable attention (Zhu et al., 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.ops.triton_support import kernels_for


def deformable_sample(
    values: Tensor,
    shapes: list[tuple[int, int]],
    positions: Tensor,
    weights: Tensor,
    points: list[int],
    discrete: bool = False,
) -> Tensor:
    """A weighted sum of bilinear samples, with zeros outside the maps.

    Args:
        values: [B, tokens, heads, D]: the maps of `shapes` (height, width), flattened and joined.
        positions: [B, Q, heads, P, 2] as (x, y) from 0 to 1. The P points go level by level, `points` to each.
        weights: [B, Q, heads, P].
        discrete: read the nearest pixel instead, as RT-DETRv2's discrete variant does.

    Returns:
        float32 [B, Q, heads * D].
    """
    depth = values.shape[3]
    if not discrete and depth & (depth - 1) == 0 and (kernels := kernels_for(values)):
        return kernels.deformable_sample(values, shapes, positions, weights, points)
    maps = values.split([height * width for height, width in shapes], 1)
    grids = positions.float().transpose(1, 2).flatten(0, 1).split(points, 2)
    samples = []
    for level, grid, (height, width) in zip(maps, grids, shapes, strict=True):
        # Channels stay last in memory, so that the values of one pixel are read together.
        level = level.transpose(1, 2).float().reshape(-1, height, width, depth).permute(0, 3, 1, 2)
        if discrete:
            x, y = (
                (grid[..., axis] * side + 0.5).trunc().clamp(0, side - 1) for axis, side in enumerate((width, height))
            )
            grid = torch.stack([(x + 0.5) / width, (y + 0.5) / height], -1).detach()
        samples.append(F.grid_sample(level, 2 * grid - 1, "nearest" if discrete else "bilinear", align_corners=False))
    total = (torch.cat(samples, 3) * weights.transpose(1, 2).flatten(0, 1)[:, None]).sum(3)
    return total.reshape(-1, values.shape[2] * depth, positions.shape[1]).transpose(1, 2)
