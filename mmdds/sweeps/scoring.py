"""The figures of one pass over the images, with their bootstrap resamples."""

import numpy as np
import torch
from torch import Tensor

from mmdds.datasets.formats import LabelSet
from mmdds.evaluation.coco import CocoScorer, Truth
from mmdds.evaluation.precision import COCO_IOU_THRESHOLDS, average_precision, match
from mmdds.ops.dds import dds_parts
from mmdds.ops.detections import UNUSED
from mmdds.sweeps.statistics import Scored


class Scorer:
    def __init__(
        self,
        labels: LabelSet | None,
        clean: Tensor,
        measure_names: list[str],
        thresholds: tuple[float, float | None, float],
        resamples: int,
        device: torch.device,
    ) -> None:
        self.clean, self.measure_names, self.thresholds, self.device = (
            clean.to(device),
            measure_names,
            thresholds,
            device,
        )
        self.classes = list(labels.categories) if labels else []
        self.coco = CocoScorer(Truth.from_labels(labels)) if labels else None
        # Every pass, and every sweep over the same images, uses the same draws, so that differences are paired.
        count = len(clean)
        draws = np.random.RandomState(0).randint(count, size=(resamples, count))
        self.weights = np.array([np.bincount(draw, minlength=count) for draw in draws], np.float64).reshape(-1, count)

    def __call__(self, detections: Tensor, measures: Tensor) -> Scored:
        on_device = detections.to(self.device)
        parts = {
            name: values.double().cpu().numpy()
            for name, values in dds_parts(self.clean, on_device, *self.thresholds).items()
        }
        by_image = {"dds": parts.pop("dds"), **dict(zip(self.measure_names, measures.T.double().numpy(), strict=True))}
        figures: dict = {f"mean_{name}": float(values.mean()) for name, values in by_image.items()}
        figures.setdefault("mean_lpips", None)
        figures["dds_parts"] = {name: float(values.mean()) for name, values in parts.items()}
        resamples = {f"mean_{name}": (self.weights * values).mean(1) for name, values in by_image.items()}
        if self.coco is None:
            return Scored(dict(mAP=None, AP50=None, **figures), resamples, by_image["dds"])
        image, row = (on_device[..., 4] != UNUSED).nonzero(as_tuple=True)
        rows = torch.cat([on_device[image, row], image[:, None]], 1)
        scores = self.coco(rows.cpu().numpy())
        scores["by_class"] = {
            name: ap for name, ap in zip(self.classes, scores["by_class"], strict=True) if ap is not None
        }
        if len(self.weights):
            truth = self.coco.truth
            matches = match(truth, ~truth.ignore, rows, COCO_IOU_THRESHOLDS, self.coco.max_detections)
            precision = average_precision(truth, ~truth.ignore, matches, torch.from_numpy(self.weights)).nanmean(2)
            resamples |= {"mAP": precision.mean(1).cpu().numpy(), "AP50": precision[:, 0].cpu().numpy()}
        return Scored(scores | figures, resamples, by_image["dds"])
