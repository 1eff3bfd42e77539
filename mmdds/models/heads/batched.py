"""The base of heads that decode a whole batch at once, and their view of the ground truth."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmdds.errors import InputError
from mmdds.ops.boxes import pairwise_intersection
from mmdds.ops.detections import UNUSED, suppress, unpad_detections
from mmdds.ops.transfer import upload


class Targets(NamedTuple):
    """Boxes [B, K, 4] in pixels, labels [B, K], which of the K slots are `used`, and their `counts` on the host."""

    boxes: Tensor
    labels: Tensor
    used: Tensor
    counts: list[int]

    @classmethod
    def gather(cls, samples: Sequence[DetDataSample], device: torch.device, field: str = "gt_instances") -> "Targets":
        """K is at least 1, so a batch without objects needs no special case."""
        groups = [sample.get(field) for sample in samples]
        counts = [0 if group is None else len(group) for group in groups]
        no_box, no_label = torch.zeros(1, 4, device=device), torch.zeros(1, dtype=torch.long, device=device)
        boxes = [get_box_tensor(g.bboxes).float() if n else no_box for g, n in zip(groups, counts, strict=True)]
        labels = [g.labels if n else no_label for g, n in zip(groups, counts, strict=True)]
        used = upload(torch.arange(max(*counts, 1)) < torch.tensor(counts)[:, None], device)
        return cls(pad_sequence(boxes, True), pad_sequence(labels, True), used, counts)


def in_ignored_regions(boxes: Tensor, regions: Tensor) -> Tensor:
    """Which boxes [..., B, N, 4] lie at least half inside one of the regions [B, K, 4]."""
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-6)
    return pairwise_intersection(boxes, regions).amax(-1) >= 0.5 * sides.prod(-1)


class BatchedHead(BaseModule):
    """Subclasses give `candidates`; this applies `test_cfg` (`score_thr`, `nms.iou_threshold`, `max_per_img`)."""

    clips_boxes = True

    def __init__(self, num_classes: int, test_cfg: dict | None, init_cfg: dict | list | None = None) -> None:
        super().__init__(init_cfg)
        self.num_classes, self.test_cfg = num_classes, test_cfg or {}

    def candidates(self, features: Sequence[Tensor], input_shape: Sequence[int]) -> Tensor:
        """float32 [B, N, 6] in input pixels. Its shape is fixed by the input's, and it never waits for the device."""
        raise NotImplementedError

    def select(self, candidates: Tensor, image_shapes: Tensor) -> Tensor:
        """Candidates and the images' (height, width) [B, 2] -> a padded batch of detections."""
        boxes = candidates[..., :4]
        if self.clips_boxes:
            boxes = torch.minimum(boxes.clamp(min=0), image_shapes.flip(1).repeat(1, 2)[:, None])
        detections = torch.cat([boxes, candidates[..., 4:]], 2)
        if self.test_cfg.get("score_thr"):
            detections.masked_fill_(candidates[..., 4:5] <= self.test_cfg["score_thr"], UNUSED)
        most = self.test_cfg.get("max_per_img", 100)
        if self.test_cfg.get("nms"):
            return suppress(detections, self.test_cfg["nms"]["iou_threshold"], most)
        return detections[:, :most]

    def predict(
        self, features: Sequence[Tensor], batch_data_samples: Sequence[DetDataSample], rescale: bool = False
    ) -> list[InstanceData]:
        candidates = self.candidates(features, batch_data_samples[0].batch_input_shape)
        shapes = upload([list(map(float, sample.img_shape[:2])) for sample in batch_data_samples], candidates.device)
        detections = self.select(candidates, shapes)
        if rescale:
            factors = [list(map(float, sample.get("scale_factor", (1, 1)))) * 2 for sample in batch_data_samples]
            detections[..., :4] /= upload(factors, detections.device)[:, None]
        if not detections.isfinite().all():
            raise InputError("the model predicts non-finite (NaN or infinite) boxes; its weights may have diverged")
        return [
            InstanceData(bboxes=rows[:, :4], scores=rows[:, 4], labels=rows[:, 5].long())
            for rows in unpad_detections(detections)
        ]
