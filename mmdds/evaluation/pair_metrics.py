"""Validation of DDSRN and of restorers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from mmdds.evaluation.correlation import pearson, spearman
from mmdds.evaluation.image_quality import MAX_PSNR


class _PairMetric(BaseMetric):
    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results.extend(data_samples)


@METRICS.register_module()
class DDSRNMetric(_PairMetric):
    """PLCC, SRCC and MAE of predicted against true DDS. A correlation with something constant counts as 0."""

    default_prefix = "ddsrn"

    def compute_metrics(self, results: list) -> dict[str, float]:
        predicted, dds = (np.array([result[key] for result in results]) for key in ("predicted", "dds"))
        plcc, srcc = np.nan_to_num([pearson(predicted, dds), spearman(predicted, dds)]).tolist()
        return dict(PLCC=plcc, SRCC=srcc, MAE=float(np.abs(predicted - dds).mean()))


@METRICS.register_module()
class RestorationMetric(_PairMetric):
    """The PSNR of the mean squared error, so that clean pairs do not swamp it."""

    default_prefix = "restoration"

    def compute_metrics(self, results: list) -> dict[str, float]:
        error = np.mean([result["squared_error"] for result in results])
        return dict(PSNR=float(-10 * np.log10(max(error, 10 ** (-MAX_PSNR / 10)))))
