"""Contrastive denoising queries: noised copies of the objects, which the decoder learns to restore or reject."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.models.layers import inverse_sigmoid
from torch import Tensor

from mmdds.ops.boxes import centres_to_corners, corners_to_centres


class Denoising(NamedTuple):
    """Labels [B, S] and box logits [B, S, 4] of the slots, and the `group` [S] of each."""

    labels: Tensor
    box_logits: Tensor
    group: Tensor


def group_count(most_objects: int, wanted: int) -> int:
    return max(1, wanted // most_objects) if most_objects else 1


def denoising_queries(
    boxes: Tensor,
    labels: Tensor,
    used: Tensor,
    groups: int,
    least_slots: int,
    num_classes: int,
    label_noise: float,
    box_noise: float,
) -> Denoising:
    """For K padded objects (cx, cy, w, h), each group has K positive slots and then K negative ones.

    Spare slots, in groups of their own, fill the result up to `least_slots`, so that its shape rarely changes.
    """
    most = boxes.shape[1]
    boxes, labels, used = boxes.repeat(1, 2 * groups, 1), labels.repeat(1, 2 * groups), used.repeat(1, 2 * groups)
    slots = torch.arange(max(least_slots, labels.shape[1]), device=boxes.device)
    redrawn = torch.rand(labels.shape, device=boxes.device) < label_noise / 2
    labels = torch.where(redrawn, torch.randint_like(labels, num_classes), labels).masked_fill(~used, num_classes)
    is_negative = (slots[: labels.shape[1]] // most % 2)[:, None]
    distance = (torch.rand_like(boxes) + is_negative) * (torch.randint_like(boxes, 2) * 2 - 1)
    corners = centres_to_corners(boxes) + distance * boxes[..., 2:].repeat(1, 1, 2) * (box_noise / 2)
    logits = inverse_sigmoid(corners_to_centres(corners.clamp(0, 1)) * used[..., None])
    spare = len(slots) - labels.shape[1]
    return Denoising(F.pad(labels, (0, spare), value=num_classes), F.pad(logits, (0, 0, 0, spare)), slots // (2 * most))


def visibility(group: Tensor, num_queries: int) -> Tensor:
    """[S + Q, S + Q]: a slot sees its own group; the Q selected queries, which come last, are seen by all."""
    group = F.pad(group, (0, num_queries), value=-1)
    return (group[:, None] == group) | (group == -1)
