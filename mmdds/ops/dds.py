"""The Detection Degradation Score of Dani, Galteri and Bertini."""

from collections.abc import Iterator, Sequence
from operator import length_hint

import torch
from torch import Tensor

from mmdds.errors import InputError
from mmdds.ops.boxes import pairwise_iou
from mmdds.ops.detections import UNUSED, best_first, check_finite, pad_detections
from mmdds.ops.matching import greedy_match

SCORE_THRESHOLD = 0.25
IOU_THRESHOLD = 0.05
WRONG_CLASS_IOU = 0.5
PARTS = ("missed", "spurious", "wrong_class", "localisation", "confidence")
MAX_DETECTIONS = 10_000
_PAIRS_PER_CHUNK = 1 << 23

Detections = Sequence[Tensor] | Tensor


def dds_score(
    reference: Detections,
    degraded: Detections,
    score_threshold: float = SCORE_THRESHOLD,
    degraded_threshold: float | None = None,
    iou_threshold: float = IOU_THRESHOLD,
) -> Tensor:
    """How far the detections on degraded images are from those on their references: 0 (same) to 1.

    Args:
        reference, degraded: one [N, 6] tensor of (x1, y1, x2, y2, score, label) for each image.
        score_threshold: detections below this score are left out, on both sides.
        degraded_threshold: another threshold for the degraded side. With it, an unchanged image may score above 0.
        iou_threshold: the least IoU at which two detections of one class match.

    Returns:
        [B], on the detections' device.
    """
    chunks = _match(reference, degraded, score_threshold, degraded_threshold, iou_threshold)
    return torch.cat([chunk.score() for chunk in chunks])


def dds_parts(
    reference: Detections,
    degraded: Detections,
    score_threshold: float = SCORE_THRESHOLD,
    degraded_threshold: float | None = None,
    iou_threshold: float = IOU_THRESHOLD,
) -> dict[str, Tensor]:
    """`dds_score` under the key "dds", and the five `PARTS` that sum to it, each [B]."""
    chunks = _match(reference, degraded, score_threshold, degraded_threshold, iou_threshold)
    columns = torch.cat([torch.stack([chunk.score(), *chunk.parts()]) for chunk in chunks], 1)
    return dict(zip(("dds", *PARTS), columns, strict=True))


def check_thresholds(*thresholds: float | None) -> None:
    for threshold in thresholds:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"a DDS threshold must be between 0 and 1, not {threshold}")


class _Matching:
    """The DDS matching of two padded batches, both in descending score."""

    def __init__(self, reference: Tensor, degraded: Tensor, iou_threshold: float) -> None:
        self.in_reference, self.in_degraded = reference[..., 4] != UNUSED, degraded[..., 4] != UNUSED
        self.slots = torch.maximum(self.in_reference.sum(1), self.in_degraded.sum(1))
        self.iou = pairwise_iou(_with_area(degraded[..., :4]), _with_area(reference[..., :4]))
        # Unused rows get labels that equal nothing on the other side.
        degraded_labels = degraded[..., 5].masked_fill(~self.in_degraded, torch.nan)
        reference_labels = reference[..., 5].masked_fill(~self.in_reference, torch.nan)
        same_class = torch.eq(degraded_labels[:, :, None], reference_labels[:, None], out=torch.empty_like(self.iou))
        self.affinity = same_class.mul_(self.iou)
        partner = greedy_match(self.affinity, max(iou_threshold, 1e-30))
        self.matched, self.partner = partner >= 0, partner.clamp(min=0)
        self.matched_iou = self.iou.gather(2, self.partner[..., None])[..., 0] * self.matched
        before, after = reference[..., 4].gather(1, self.partner), degraded[..., 4]
        self.quality = self.matched_iou * torch.where(self.matched & (after < before), after / before, 1.0)

    def score(self) -> Tensor:
        return (self.slots - self.quality.sum(1)) / self.slots.clamp(min=1)

    def parts(self) -> list[Tensor]:
        claimed = torch.zeros_like(self.in_reference, dtype=torch.long).scatter_add_(
            1, self.partner, self.matched.long()
        )
        lost, extra = self.in_reference & (claimed == 0), self.in_degraded & ~self.matched
        relabelled = (self.iou - self.affinity) * lost[:, None] * extra[:, :, None]
        wrong_class = (greedy_match(relabelled, WRONG_CLASS_IOU) >= 0).sum(1)
        missed, spurious = lost.sum(1) - wrong_class, extra.sum(1) - wrong_class
        # DDS charges for the larger of the two counts, so they share that charge in proportion.
        share = torch.maximum(missed, spurious) / (missed + spurious).clamp(min=1)
        localisation = (self.matched.float() - self.matched_iou).sum(1)
        confidence = (self.matched_iou - self.quality).sum(1)
        costs = missed * share, spurious * share, wrong_class, localisation, confidence
        return [cost / self.slots.clamp(min=1) for cost in costs]


def _with_area(boxes: Tensor) -> Tensor:
    """Give flat boxes, which clipping to the image makes, a sliver of area so that they match themselves."""
    near, far = boxes[..., :2], boxes[..., 2:]
    return torch.cat([near, torch.where(far > near, far, near + 1e-6 * near.abs().clamp(min=1))], -1)


def _prepare(detections: Detections, run: slice, name: str, threshold: float) -> Tensor:
    padded = pad_detections(detections[run], name, run.start).detach()
    check_finite(padded, name, run.start)
    kept = best_first(padded, threshold)
    if kept.shape[1] > MAX_DETECTIONS:
        raise InputError(f"{name} has {kept.shape[1]} detections in one image; the limit is {MAX_DETECTIONS}")
    return kept if kept.shape[1] else kept.new_full((len(kept), 1, 6), UNUSED)


def _runs(reference: Detections, degraded: Detections) -> Iterator[slice]:
    """Runs of images to pad together, so that one crowded image does not make all the others as costly."""
    start, most = 0, 0
    if not isinstance(reference, Tensor) or not isinstance(degraded, Tensor):
        for index, counts in enumerate(zip(map(length_hint, reference), map(length_hint, degraded), strict=True)):
            if index > start and (index - start + 1) * max(most, *counts) ** 2 > 8 * _PAIRS_PER_CHUNK:
                yield slice(start, index)
                start, most = index, 0
            most = max(most, *counts)
    yield slice(start, None)


def _match(
    reference: Detections, degraded: Detections, threshold: float, degraded_threshold: float | None, iou: float
) -> Iterator[_Matching]:
    check_thresholds(threshold, degraded_threshold, iou)
    if len(reference) != len(degraded):
        raise InputError(f"reference has {len(reference)} images but degraded has {len(degraded)}")
    reference, degraded = (side if isinstance(side, Tensor) else list(side) for side in (reference, degraded))
    for run in _runs(reference, degraded):
        before = _prepare(reference, run, "reference", threshold)
        after = _prepare(degraded, run, "degraded", threshold if degraded_threshold is None else degraded_threshold)
        step = max(1, _PAIRS_PER_CHUNK // (before.shape[1] * after.shape[1]))
        for first, second in zip(before.split(step), after.to(before.device).split(step), strict=True):
            yield _Matching(first, second, iou)
