"""COXNet's label assignment, for a whole batch at once."""

from collections.abc import Sequence

import torch
from mmdet.registry import TASK_UTILS
from torch import Tensor

from mmdds.errors import check_choice
from mmdds.ops.boxes import corners_to_centres


def geoshape_similarity(first: Tensor, second: Tensor) -> Tensor:
    """From 0 to 1, for boxes (cx, cy, w, h) that broadcast together."""
    span = first[..., 2:] + second[..., 2:] + 3e-6
    return torch.exp(-((first - second).square().unflatten(-1, (2, 2)).sum(-2) / span.square()).sum(-1))


@TASK_UTILS.register_module()
class GeoShapeAssigner:
    """Among the anchors nearest to an object, picks those whose quality stands out.

    Args:
        topk: candidates on each level.
        alpha: the weight of the shape against the class score in an anchor's quality.
        predicted_boxes: "deltas", as published, reads the head's side distances as offsets of the anchor, which gives
            a box that the head does not predict. "distances" uses the head's real box.
    """

    def __init__(self, topk: int = 9, alpha: float = 0.8, predicted_boxes: str = "deltas") -> None:
        check_choice("predicted_boxes", predicted_boxes, ("deltas", "distances"))
        self.topk, self.alpha, self.predicted_boxes = topk, alpha, predicted_boxes

    @torch.no_grad()
    def assign(
        self,
        anchors: Tensor,
        level_sizes: Sequence[int],
        valid: Tensor,
        scores: Tensor,
        distances: Tensor,
        boxes: Tensor,
        labels: Tensor,
        used: Tensor,
    ) -> Tensor:
        """The object of each anchor, or -1: [B, N].

        Args:
            anchors: [N, 3] of (x, y, stride), level by level; `valid` [B, N] leaves out those on padding.
            scores, distances: the head's class probabilities [B, N, C], and side distances in strides [B, N, 4].
            boxes, labels, used: the padded objects.
        """
        objects = corners_to_centres(boxes)[:, :, None]
        gaps = (objects[..., 0] - anchors[:, 0]).square_() + (objects[..., 1] - anchors[:, 1]).square_()
        nearest, start = [], 0
        for level in gaps.masked_fill_(~valid[:, None], torch.inf).split(list(level_sizes), 2):
            nearest.append(level.topk(min(self.topk, level.shape[2]), largest=False).indices + start)
            start += level.shape[2]
        candidates = torch.cat(nearest, 2)  # [B, K, candidates]
        image = torch.arange(len(boxes), device=boxes.device)[:, None, None]
        real, centres, strides = valid[image, candidates], anchors[candidates, :2], anchors[candidates, 2:]

        sides, reach = 8 * strides.expand_as(centres), distances[image, candidates]
        if self.predicted_boxes == "deltas":
            predicted = torch.cat([centres + 0.1 * reach[..., :2] * sides, sides * (0.2 * reach[..., 2:]).exp()], 3)
        else:
            predicted = corners_to_centres(
                torch.cat([centres - reach[..., :2] * strides, centres + reach[..., 2:] * strides], 3)
            )
        shapes = torch.stack([torch.cat([centres, sides], 3), predicted])
        score = scores[image, candidates, labels[..., None]]
        quality = score ** (1 - self.alpha) * geoshape_similarity(shapes, objects).amax(0) ** self.alpha * real

        count = real.sum(2, keepdim=True)
        mean = quality.sum(2, keepdim=True) / count
        deviation = (((quality - mean) * real).square().sum(2, keepdim=True) / (count - 1).clamp(min=1)).sqrt()
        inside = ((shapes[..., :2] - objects[..., :2]).abs() < objects[..., 2:] / 2 - 0.01).all(4).any(0)
        chosen = (quality >= mean + deviation) & inside & real & used[..., None]

        claims, places = quality.where(chosen, -1).flatten(1), candidates.flatten(1)
        best = claims.new_full(valid.shape, -1).scatter_reduce_(1, places, claims, "amax")
        claimant = torch.arange(boxes.shape[1], device=boxes.device)[:, None].expand_as(candidates).flatten(1)
        winners = claimant.where(chosen.flatten(1) & (claims == best.gather(1, places)), -1)
        return winners.new_full(valid.shape, -1).scatter_reduce_(1, places, winners, "amax")
