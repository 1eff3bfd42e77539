"""DDS in MMDetection's test and validation loops."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmdds.datasets.formats.coco_results import image_key, read_results
from mmdds.errors import InputError
from mmdds.evaluation.samples import category_ids, predictions
from mmdds.ops.dds import IOU_THRESHOLD, SCORE_THRESHOLD, check_thresholds, dds_parts


@METRICS.register_module()
class DDSMetric(BaseMetric):
    """Mean DDS (`dds/dds`) and its parts. It needs no labels.

    The other side of each pair comes from `DDSHook`, or from `reference_file`: a COCO result file of the detections
    on the clean images. `ann_file` gives a stock data set's category ids for that file. The thresholds are those of
    `mmdds.dds_score`.
    """

    default_prefix = "dds"

    def __init__(
        self,
        reference_file: str | None = None,
        ann_file: str | None = None,
        score_threshold: float = SCORE_THRESHOLD,
        degraded_threshold: float | None = None,
        iou_threshold: float = IOU_THRESHOLD,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(collect_device, prefix)
        self.thresholds = score_threshold, degraded_threshold, iou_threshold
        check_thresholds(*self.thresholds)
        self.reference_file, self.ann_file = reference_file, ann_file
        self.stored = None if reference_file is None else read_results(reference_file)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """With stored references, the loop's own pass is the degraded one. Otherwise the hook calls `add_pairs`."""
        if self.stored is not None:
            self.results.extend((image_key(sample["img_id"]), predictions(sample)) for sample in data_samples)

    def add_pairs(self, reference: Sequence[Any], degraded: Sequence[Any]) -> None:
        self.results.extend(zip(map(predictions, reference), map(predictions, degraded), strict=True))

    def compute_metrics(self, results: list) -> dict[str, float]:
        if not results:
            raise InputError("DDSMetric needs DDSHook in custom_hooks, or a reference_file")
        reference, degraded = map(list, zip(*results, strict=True))
        if self.stored is not None:
            if self.stored and self.stored.keys().isdisjoint(reference):
                raise InputError(f"{self.reference_file}: none of its image ids is in the data set")
            reference = [self.stored.get(key, torch.zeros(0, 6)) for key in reference]
            ids = torch.tensor(category_ids(self.dataset_meta, self.ann_file), dtype=torch.float32)
            degraded = [torch.cat([rows[:, :5], ids[rows[:, 5:].long()]], 1) for rows in degraded]
        parts = dds_parts(reference, degraded, *self.thresholds)
        return {name: values.double().mean().item() for name, values in parts.items()}
