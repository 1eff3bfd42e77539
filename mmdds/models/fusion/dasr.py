"""COXNet's alignment of the two streams, and its multi-scale refinement."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class AdaptiveAlignment(nn.Module):
    """Shifts the visible map by under half a cell towards the thermal one, and joins the two.

    The published method samples a half-pixel grid with `align_corners=True`, which blurs both maps even at no shift.
    """

    def __init__(self, channels: int, kernel_size: int, align_corners: bool) -> None:
        super().__init__()
        self.align_corners = align_corners
        self.compare, self.join = nn.Conv2d(2 * channels, channels, 1), nn.Conv2d(2 * channels, channels, 1)
        self.context = nn.Conv2d(channels, channels, kernel_size, padding=kernel_size // 2, groups=channels)
        self.offsets = nn.Sequential(nn.LayerNorm(channels), nn.GELU(), nn.Linear(channels, 2, bias=False))

    def forward(self, visible: Tensor, thermal: Tensor) -> Tensor:
        context = self.context(self.compare(torch.cat([visible, thermal], 1))).permute(0, 2, 3, 1)
        down, across = self.offsets(context).float().tanh().unbind(3)
        height, width = thermal.shape[2:]
        y, x = ((2 * torch.arange(side, device=thermal.device) + 1) / side - 1 for side in (height, width))
        grid = torch.stack([x + across / width, y[:, None] + down / height], 3)
        shifted = F.grid_sample(visible, grid, align_corners=self.align_corners).to(thermal.dtype)
        thermal = _resampled_in_place(thermal) if self.align_corners else thermal
        return self.join(torch.cat([shifted.contiguous(memory_format=torch.channels_last), thermal], 1))


def _resampled_in_place(features: Tensor) -> Tensor:
    """Sampling at the unshifted grid, which reads cell j at j + 0.5 - (j + 0.5) / side: two small matrix products."""
    batch, channels, height, width = features.shape
    matrices = []
    for side in (height, width):
        cells = torch.arange(side, device=features.device)
        matrices.append(
            (1 - ((cells[:, None] + 0.5) * ((side - 1) / side) - cells).abs()).clamp(min=0).to(features.dtype)
        )
    rows = matrices[0].expand(batch, -1, -1).bmm(features.permute(0, 2, 3, 1).flatten(2)).view(-1, width, channels)
    return matrices[1].expand(len(rows), -1, -1).bmm(rows).view(batch, height, width, channels).permute(0, 3, 1, 2)


class ScaleRefinement(nn.Module):
    """Adds three narrow branches of different reach, each weighted over its own channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = max(channels // 16, 4)
        self.branches = nn.ModuleList(nn.Conv2d(channels, width, size, padding=size // 2) for size in (7, 5, 3))
        self.select, self.expand = nn.Linear(width, 3 * width), nn.Conv2d(3 * width, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        branches = torch.cat([branch(x) for branch in self.branches], 1)
        summary = branches.mean((2, 3)).unflatten(1, (3, -1)).sum(1).relu()
        weights = self.select(summary).unflatten(1, (3, -1)).softmax(2).flatten(1)
        return x + self.expand(branches * weights[..., None, None].to(branches.dtype))
