"""COCO-style matching and average precision in torch, for protocols and resampling that hotcoco does not offer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmdds.evaluation.coco import Truth
from mmdds.ops.boxes import box_area, pairwise_intersection, pairwise_iou
from mmdds.ops.matching import greedy_match

COCO_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
_ELEMENTS_PER_CHUNK = 1 << 23


class Matches(NamedTuple):
    """Detections [N, 7], by class and then descending score, and their fate at each threshold [T, N]."""

    detections: Tensor
    hit: Tensor
    ignored: Tensor


def match(
    truth: Truth, scored: np.ndarray, detections: Tensor, thresholds: Sequence[float], max_detections: int
) -> Matches:
    """Match detections (x1, y1, x2, y2, score, label, image) to the `scored` objects of their image and class.

    An unmatched one is ignored if the threshold's share of its area lies inside one of the other objects.
    """
    device = detections.device
    detections = detections[detections[:, 5] < truth.num_classes].double()
    detections = detections[detections[:, 4].argsort(descending=True, stable=True)]
    group = (detections[:, 5] * truth.num_images + detections[:, 6]).long()
    by_group = group.argsort(stable=True)
    true_group, true_order = torch.as_tensor(truth.label * truth.num_images + truth.image, device=device).sort(
        stable=True
    )
    # The last row of each table is padding.
    true_boxes = torch.as_tensor(np.vstack([truth.boxes, np.zeros(4)]), device=device)
    is_scored = torch.as_tensor(np.append(scored, False), device=device)
    boxes = torch.cat([detections[:, :4], detections.new_zeros(1, 4)])
    limits = torch.tensor(thresholds, dtype=torch.float64, device=device)[:, None]
    hit, ignored = torch.zeros(2, len(limits), len(boxes), dtype=torch.bool, device=device)

    groups, sorted_group = true_group.unique_consecutive(), group[by_group]
    spans, true_spans = _spans(sorted_group, groups), _spans(true_group, groups)
    spans[1].clamp_(max=max_detections)
    for members in _similar_groups(spans[1], true_spans[1]):
        rows, true_rows = _padded_rows(by_group, spans[:, members]), _padded_rows(true_order, true_spans[:, members])
        found, objects, counted = boxes[rows], true_boxes[true_rows], is_scored[true_rows][:, None]
        matched = greedy_match(pairwise_iou(found, objects) * counted, limits) >= 0
        covered = (pairwise_intersection(found, objects) * ~counted).amax(2) / box_area(found)
        hit[:, rows], ignored[:, rows] = matched, ~matched & (covered >= limits[..., None])

    rank = torch.empty_like(group)
    rank[by_group] = torch.arange(len(group), device=device) - torch.searchsorted(sorted_group, sorted_group)
    order = detections[:, 5].argsort(stable=True)
    order = order[rank[order] < max_detections]
    return Matches(detections[order], hit[:, order], ignored[:, order])


def _spans(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    """[2, G]: where each key's run starts, and its length."""
    start = torch.searchsorted(sorted_keys, keys)
    return torch.stack([start, torch.searchsorted(sorted_keys, keys, right=True) - start])


def _similar_groups(counts: Tensor, true_counts: Tensor) -> list[Tensor]:
    """Indices of the groups that have detections, in batches of like size, so that little is padding."""
    size_class = ((counts * true_counts).double().log2() / 6).floor()
    batches = []
    for value in size_class[counts > 0].unique():
        members = (size_class == value).nonzero()[:, 0]
        batches += members.split(max(1, _ELEMENTS_PER_CHUNK // int(counts[members].max() * true_counts[members].max())))
    return batches


def _padded_rows(order: Tensor, spans: Tensor) -> Tensor:
    offsets = torch.arange(int(spans[1].max()), device=order.device)
    return order[(spans[0, :, None] + offsets).clamp(max=len(order) - 1)].where(offsets < spans[1, :, None], len(order))


def average_precision(truth: Truth, scored: np.ndarray, matches: Matches, image_weights: Tensor) -> Tensor:
    """101-point AP [R, T, classes], for R ways [R, images] of counting each image. NaN where a class has no object."""
    weights = image_weights.to(matches.detections)
    image, label = (torch.as_tensor(column[scored], device=weights.device) for column in (truth.image, truth.label))
    step = max(1, _ELEMENTS_PER_CHUNK // max(len(matches.detections), 10 * len(label), 1))
    areas = []
    for part in weights.split(step * (8 if weights.is_cuda else 1)):
        objects = part.new_zeros(len(part), truth.num_classes).index_add_(1, label, part[:, image])
        areas.append(_area_under_curve(matches, part, objects).masked_fill_(objects[:, None] == 0, torch.nan))
    return torch.cat(areas)


def _area_under_curve(matches: Matches, image_weights: Tensor, objects: Tensor) -> Tensor:
    all_labels, weights = matches.detections[:, 5].long(), image_weights[:, matches.detections[:, 6].long()]
    # The curve changes only at hits, so the plain false positives enter through one running total.
    relevant = (matches.hit | matches.ignored).any(0).nonzero()[:, 0]
    seen = _running_total(weights, all_labels)[:, None, relevant]
    labels, weights = all_labels[relevant], weights[:, None, relevant]
    hits = _running_total(weights * matches.hit[:, relevant], labels)
    precision = hits / (seen - _running_total(weights * matches.ignored[:, relevant], labels)).clamp_(min=1e-9)
    # Each class sits below the one before it, so that one running maximum serves them all.
    envelope = (precision - 2 * labels).flip(2).cummax(2).values.flip(2) + 2 * labels
    recall_points = torch.as_tensor(np.linspace(0, 1, 101), device=weights.device)
    reached = torch.searchsorted(recall_points, hits / objects[:, None, labels].clamp(min=1), right=True)
    is_first = labels != torch.cat([labels[:1] - 1, labels[:-1]])
    gained = reached - reached.roll(1, 2).masked_fill_(is_first, 0)
    return envelope.new_zeros(*hits.shape[:2], objects.shape[1]).index_add_(2, labels, gained * envelope) / 101


def _running_total(values: Tensor, sorted_labels: Tensor) -> Tensor:
    """A cumulative sum along the last axis that starts again with each label."""
    totals = values.cumsum(-1)
    start = torch.searchsorted(sorted_labels, sorted_labels)
    return totals - (totals - values).gather(-1, start.expand_as(totals))
