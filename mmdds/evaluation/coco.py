"""COCO average precision, computed by hotcoco."""

from collections.abc import Sequence
from typing import NamedTuple

import hotcoco
import numpy as np

from mmdds.datasets.formats import LabelSet

SIZES = ("small", "medium", "large")


class Truth(NamedTuple):
    """Ground truth as columns. Images and classes are numbered from 0."""

    num_images: int
    num_classes: int
    image: np.ndarray
    label: np.ndarray
    boxes: np.ndarray
    area: np.ndarray
    ignore: np.ndarray

    @classmethod
    def from_instances(cls, images: Sequence[Sequence[dict]], num_classes: int) -> "Truth":
        """From each image's `instances`, as MMDetection's data sets give them."""
        rows = [
            (index, box["bbox_label"], *box["bbox"], box.get("area", np.nan), box.get("ignore_flag", 0))
            for index, instances in enumerate(images)
            for box in instances
        ]
        return cls._from_rows(rows, len(images), num_classes)

    @classmethod
    def from_labels(cls, labels: LabelSet) -> "Truth":
        indices = {name: index for index, name in enumerate(labels.categories)}
        rows = [
            (index, indices[box.name or ""], *box[:4], box.area, box.ignore)
            for index, image in enumerate(labels.images)
            for box in labels.class_boxes(image)
        ]
        return cls._from_rows(rows, len(labels.images), len(indices))

    @classmethod
    def _from_rows(cls, rows: Sequence[tuple], num_images: int, num_classes: int) -> "Truth":
        table = np.array(rows, np.float64).reshape(-1, 8)
        boxes = table[:, 2:6]
        area = np.where(np.isnan(table[:, 6]), (boxes[:, 2:] - boxes[:, :2]).prod(1), table[:, 6])
        return cls(
            num_images, num_classes, table[:, 0].astype(int), table[:, 1].astype(int), boxes, area, table[:, 7] > 0
        )


def with_image_column(detections: Sequence[np.ndarray]) -> np.ndarray:
    """One [N, 6] array for each image -> [total, 7], with the image's number last."""
    image = np.repeat(np.arange(len(detections)), [len(rows) for rows in detections])
    return np.column_stack([np.concatenate(detections), image])


def _as_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]])


class CocoScorer:
    """Scores any number of detection sets against one ground truth."""

    def __init__(self, truth: Truth, max_detections: int = 100) -> None:
        self.truth, self.max_detections = truth, max_detections
        self.reference = hotcoco.COCO.from_arrays(
            [dict(id=index + 1) for index in range(truth.num_images)],
            [dict(id=index + 1, name=str(index)) for index in range(truth.num_classes)],
            truth.image + 1,
            truth.label + 1,
            _as_xywh(truth.boxes),
            area=truth.area,
            iscrowd=truth.ignore,
        )

    def __call__(self, detections: np.ndarray) -> dict:
        """[N, 7] of (x1, y1, x2, y2, score, label, image) -> AP overall, by size and by class; None without objects."""
        rows = detections[detections[:, 5] < self.truth.num_classes].astype(np.float64)
        results = np.column_stack([rows[:, 6] + 1, _as_xywh(rows), rows[:, 4], rows[:, 5] + 1])
        evaluation = hotcoco.COCOeval(self.reference, self.reference.load_res(results), "bbox")
        evaluation.params.max_dets = [self.max_detections]
        evaluation.evaluate()
        evaluation.accumulate()
        precision = np.asarray((evaluation.eval or {})["precision"])[..., 0]  # IoU, recall, class, size
        overall = precision[..., 0]
        return {
            "mAP": _mean(overall),
            "AP50": _mean(overall[0]),
            "AP75": _mean(overall[5]),
            "by_size": {size: _mean(precision[..., index]) for index, size in enumerate(SIZES, 1)},
            "by_class": [_mean(overall[..., index]) for index in range(self.truth.num_classes)],
        }


def _mean(precision: np.ndarray) -> float | None:
    defined = precision[precision >= 0]  # COCO marks "no objects" with -1
    return float(defined.mean()) if defined.size else None
