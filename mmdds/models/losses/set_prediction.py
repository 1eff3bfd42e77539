"""RT-DETR's matching and losses, for all of the decoder's outputs at once.

Logits are [outputs, B, Q, classes]; boxes are (cx, cy, w, h) as fractions of the input.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmdds.ops.boxes import centres_to_corners, iou_and_giou
from mmdds.ops.transfer import upload


@torch.no_grad()
def hungarian_match(
    logits: Tensor, boxes: Tensor, true_boxes: Tensor, labels: Tensor, counts: Sequence[int], costs: Sequence[float]
) -> Tensor:
    """The query of each of K padded objects, or -1: [outputs, B, K]. The costs go to the host in one transfer."""
    p = logits.gather(3, labels[None, :, None].expand(*logits.shape[:3], -1)).sigmoid()
    focal = 0.75 * p**2 * (1 - p + 1e-8).log() - 0.25 * (1 - p) ** 2 * (p + 1e-8).log()
    predicted, true = boxes[:, :, :, None], true_boxes[:, None]
    giou = iou_and_giou(centres_to_corners(predicted), centres_to_corners(true))[1]
    cost = costs[0] * focal + costs[1] * (predicted - true).abs().sum(4) - costs[2] * giou
    # A diverged model must reach the loss, which reports it, and not fail in the solver.
    matrices = cost.nan_to_num_(0, 0, 0).transpose(2, 3).contiguous().cpu().numpy()
    matched = np.full(matrices.shape[:3], -1)
    for output, image in np.ndindex(matrices.shape[:2]):
        objects, queries = linear_sum_assignment(matrices[output, image, : counts[image]])
        matched[output, image, objects] = queries
    return upload(matched, logits.device)


def set_losses(
    logits: Tensor, boxes: Tensor, matched: Tensor, true_boxes: Tensor, labels: Tensor, excused: Tensor | None = None
) -> Tensor:
    """Summed varifocal, L1 and GIoU losses of each output: [3, outputs].

    `matched` is as `hungarian_match` returns it. `excused` [outputs, B, Q] queries are not punished as background.
    """
    used, queries = (matched >= 0).float(), matched.clamp(min=0)
    predicted = boxes.gather(2, queries[..., None].expand(-1, -1, -1, 4))
    iou, giou = iou_and_giou(centres_to_corners(predicted), centres_to_corners(true_boxes))
    entries, flat = queries * logits.shape[3] + labels, logits.flatten(2)
    quality = torch.zeros_like(flat).scatter_add_(2, entries, iou.detach() * used)
    positive = torch.zeros_like(flat).scatter_add_(2, entries, used)
    background = 0.75 * logits.detach().sigmoid() ** 2
    if excused is not None:
        background = background * ~excused[..., None]
    weight = torch.addcmul(quality, background.flatten(2), 1 - positive)
    varifocal = F.binary_cross_entropy_with_logits(flat, quality, weight, reduction="none").sum((1, 2))
    distance = ((predicted - true_boxes).abs().sum(3) * used).sum((1, 2))
    return torch.stack([varifocal, distance, ((1 - giou) * used).sum((1, 2))])
