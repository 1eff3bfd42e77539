"""The tiny-object protocol of RGBTDronePerson."""

import numpy as np
import torch
from mmdet.registry import METRICS

from mmdds.evaluation.box_metrics import BoxMetric
from mmdds.evaluation.coco import Truth
from mmdds.evaluation.precision import average_precision, match
from mmdds.ops.boxes import box_area

# Areas in square pixels, inclusive at both ends.
ALL_AREAS = (1, 1e10)
AREAS = {"tiny": (1, 400), "tiny1": (1, 64), "tiny2": (64, 144), "tiny3": (144, 400), "small": (400, 1024)}
MAX_DETECTIONS = 1000


def tiny_average_precision(
    truth: Truth, detections: np.ndarray, areas: tuple[float, float], thresholds: list[float]
) -> list[float]:
    """The mean over the classes that have an object of these areas, at each IoU threshold; -1 if none has."""
    scored = ~truth.ignore & (truth.area >= areas[0]) & (truth.area <= areas[1])
    matches = match(truth, scored, torch.from_numpy(detections), thresholds, MAX_DETECTIONS)
    area = box_area(matches.detections[:, :4])
    matches = matches._replace(ignored=matches.ignored | (~matches.hit & ((area < areas[0]) | (area > areas[1]))))
    return (
        average_precision(truth, scored, matches, torch.ones(1, truth.num_images))[0].nanmean(1).nan_to_num(-1).tolist()
    )


@METRICS.register_module()
class TinyPersonMetric(BoxMetric):
    """mAP at IoU 0.25, 0.5 and 0.75, and by size at 0.5.

    Unlike in COCO's protocol, an object outside the size being scored absorbs any detection that lies on it.
    """

    default_prefix = "tiny"

    def score(self, truth: Truth, detections: np.ndarray) -> dict[str, float | None]:
        overall = tiny_average_precision(truth, detections, ALL_AREAS, [0.25, 0.5, 0.75])
        scores = dict(zip(("bbox_mAP_25", "bbox_mAP_50", "bbox_mAP_75"), overall, strict=True))
        for name, areas in AREAS.items():
            scores[f"bbox_mAP_50_{name}"] = tiny_average_precision(truth, detections, areas, [0.5])[0]
        return {name: round(value, 4) for name, value in scores.items()}
