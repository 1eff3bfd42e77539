"""Box geometry. Boxes are (x1, y1, x2, y2) unless a name says otherwise."""

import torch
from torch import Tensor


def box_area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def pairwise_intersection(first: Tensor, second: Tensor) -> Tensor:
    """[..., N, 4] and [..., M, 4] -> intersection areas [..., N, M]."""
    # One contiguous plane a coordinate lets the broadcast run vectorised.
    a, b = first.movedim(-1, 0).contiguous()[..., :, None], second.movedim(-1, 0).contiguous()[..., None, :]
    width = torch.minimum(a[2], b[2]).sub_(torch.maximum(a[0], b[0])).clamp_(min=0)
    return width.mul_(torch.minimum(a[3], b[3]).sub_(torch.maximum(a[1], b[1])).clamp_(min=0))


def pairwise_iou(first: Tensor, second: Tensor) -> Tensor:
    """[..., N, 4] and [..., M, 4] -> IoU [..., N, M], without gradient."""
    intersection = pairwise_intersection(first, second)
    union = (box_area(first)[..., :, None] + box_area(second)[..., None, :]).sub_(intersection)
    return intersection.div_(union.clamp_(min=torch.finfo(union.dtype).tiny))


def centres_to_corners(boxes: Tensor) -> Tensor:
    """(cx, cy, w, h) -> (x1, y1, x2, y2)."""
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    return torch.cat([centre - half, centre + half], -1)


def corners_to_centres(boxes: Tensor) -> Tensor:
    """(x1, y1, x2, y2) -> (cx, cy, w, h)."""
    near, far = boxes[..., :2], boxes[..., 2:]
    return torch.cat([(near + far) / 2, far - near], -1)


def iou_and_giou(first: Tensor, second: Tensor, eps: float = 1e-9) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes [..., 4] that broadcast together, with gradients."""
    inner = (torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])).clamp(
        min=0
    )
    outer = torch.maximum(first[..., 2:], second[..., 2:]) - torch.minimum(first[..., :2], second[..., :2])
    intersection, hull = inner[..., 0] * inner[..., 1], (outer[..., 0] * outer[..., 1]).clamp(min=eps)
    union = (box_area(first) + box_area(second) - intersection).clamp(min=eps)
    iou = intersection / union
    return iou, iou - (hull - union) / hull
