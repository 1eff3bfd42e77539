"""The layers of RT-DETRv2's decoder. Boxes are (cx, cy, w, h) as fractions of the input."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.ops.attention import attend
from mmdds.ops.deformable import deformable_sample


class DeformableAttention(nn.Module):
    """Each head samples `points[level]` places on each level, spread in proportion to the query's box."""

    point_scale: Tensor

    def __init__(self, channels: int, heads: int, points: Sequence[int], discrete: bool) -> None:
        super().__init__()
        self.heads, self.points, self.discrete = heads, list(points), discrete
        self.sampling_offsets = nn.Linear(channels, heads * sum(points) * 2)
        self.attention_weights = nn.Linear(channels, heads * sum(points))
        self.value_proj, self.output_proj = nn.Linear(channels, channels), nn.Linear(channels, channels)
        scale = torch.tensor([0.5 / count for count in points for _ in range(count)])
        self.register_buffer("point_scale", scale[:, None], persistent=False)

        angles = torch.arange(heads) * (2 * math.pi / heads)
        directions = F.normalize(torch.stack([angles.cos(), angles.sin()], 1), math.inf)
        distances = torch.cat([torch.arange(1.0, count + 1) for count in points])
        self.sampling_offsets.bias = nn.Parameter((directions[:, None] * distances[:, None]).flatten())
        for layer in (self.value_proj, self.output_proj):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        for parameter in (self.sampling_offsets.weight, *self.attention_weights.parameters()):
            nn.init.zeros_(parameter)
        self.sampling_offsets.requires_grad_(not discrete)

    def forward(self, query: Tensor, boxes: Tensor, memory: Tensor, shapes: list[tuple[int, int]]) -> Tensor:
        offsets = self.sampling_offsets(query).unflatten(2, (self.heads, -1, 2))
        weights = self.attention_weights(query).unflatten(2, (self.heads, -1)).softmax(3)
        boxes = boxes[:, :, None, None]
        positions = torch.addcmul(boxes[..., :2], offsets, boxes[..., 2:] * self.point_scale)
        values = self.value_proj(memory).unflatten(2, (self.heads, -1))
        return self.output_proj(deformable_sample(values, shapes, positions, weights, self.points, self.discrete))


class DecoderLayer(nn.Module):
    def __init__(self, channels: int, heads: int, hidden: int, points: Sequence[int], discrete: bool) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(channels, heads)
        self.cross_attn = DeformableAttention(channels, heads, points, discrete)
        self.linear1, self.linear2 = nn.Linear(channels, hidden), nn.Linear(hidden, channels)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(channels) for _ in range(3))
        for layer in (self.linear1, self.linear2):
            nn.init.xavier_uniform_(layer.weight)

    def forward(
        self,
        x: Tensor,
        position: Tensor,
        boxes: Tensor,
        memory: Tensor,
        shapes: list[tuple[int, int]],
        visible: Tensor | None,
    ) -> Tensor:
        placed = x + position
        x = self.norm1(x + attend(self.self_attn, placed, placed, x, visible))
        x = self.norm2(x + self.cross_attn(x + position, boxes, memory, shapes))
        return self.norm3(x + self.linear2(self.linear1(x).relu()))


def anchor_logits(shapes: Sequence[tuple[int, int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The logits of each token's anchor box [tokens, 4], and which anchors are clear of the border [tokens, 1]."""
    anchors = []
    for level, (height, width) in enumerate(shapes):
        y, x = torch.meshgrid(
            [(torch.arange(side, device=device) + 0.5) / side for side in (height, width)], indexing="ij"
        )
        size = torch.full_like(x, 0.05 * 2**level)
        anchors.append(torch.stack([x, y, size, size], 2).flatten(0, 1))
    joined = torch.cat(anchors)
    return (joined / (1 - joined)).log(), ((joined > 0.01) & (joined < 0.99)).all(1, keepdim=True)
