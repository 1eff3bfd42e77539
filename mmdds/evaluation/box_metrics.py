"""Average precision in MMDetection's test and validation loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmdds.datasets.formats.coco_results import write_results
from mmdds.errors import InputError
from mmdds.evaluation.coco import CocoScorer, Truth, with_image_column
from mmdds.evaluation.samples import category_ids, predictions


class BoxMetric(BaseMetric):
    """Collects detections, and the ground truth that `PackDetInputs` passes on as `instances`.

    Args:
        outfile_prefix: also write the detections to `<prefix>.bbox.json`, a COCO result file.
        ann_file: only for a stock data set, whose category ids are read from it for that file.
    """

    def __init__(
        self,
        outfile_prefix: str | None = None,
        ann_file: str | None = None,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(collect_device, prefix)
        self.outfile_prefix, self.ann_file = outfile_prefix, ann_file

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if "instances" not in sample:
                raise InputError(f"{type(self).__name__} needs 'instances' among the meta_keys of PackDetInputs")
            self.results.append((sample["img_id"], predictions(sample).numpy(), sample["instances"]))

    def compute_metrics(self, results: list) -> dict[str, float]:
        image_ids, detections, instances = zip(*results, strict=True)
        if self.outfile_prefix:
            ids = category_ids(self.dataset_meta, self.ann_file)
            write_results(f"{self.outfile_prefix}.bbox.json", zip(image_ids, detections, strict=True), ids)
        truth = Truth.from_instances(instances, len(self.dataset_meta["classes"]))
        scores = self.score(truth, with_image_column(detections)) if len(truth.label) else {}
        return {name: value for name, value in scores.items() if value is not None}

    def score(self, truth: Truth, detections: np.ndarray) -> dict[str, float | None]:
        raise NotImplementedError


@METRICS.register_module()
class FastCocoMetric(BoxMetric):
    """COCO box AP under `CocoMetric`'s keys, for labels in any format. A size without objects has no key."""

    default_prefix = "coco"

    def __init__(self, classwise: bool = False, max_detections: int = 100, **base: Any) -> None:
        super().__init__(**base)
        self.classwise, self.max_detections = classwise, max_detections

    def score(self, truth: Truth, detections: np.ndarray) -> dict[str, float | None]:
        scores = CocoScorer(truth, self.max_detections)(detections)
        named = {"bbox_mAP": scores["mAP"], "bbox_mAP_50": scores["AP50"], "bbox_mAP_75": scores["AP75"]}
        named |= {f"bbox_mAP_{size[0]}": value for size, value in scores["by_size"].items()}
        if self.classwise:
            by_class = zip(self.dataset_meta["classes"], scores["by_class"], strict=True)
            named |= {f"{name}_precision": value for name, value in by_class}
        return named
