"""Training DDSRN in MMEngine's loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModel
from torch import Tensor

from mmdds.ddsrn.network import DDSRNNetwork, Prediction
from mmdds.ddsrn.objective import pearson_loss, saliency_focal_loss
from mmdds.ops.detections import UNUSED
from mmdds.ops.heatmaps import saliency_map


def in_batch_order(groups: Sequence[dict], results: Sequence[dict]) -> list[dict]:
    """Results listed group by group -> in the order of the batch, which a distributed evaluation relies on."""
    places = [place for group in groups for place in group["order"]]
    return [result for _, result in sorted(zip(places, results, strict=True), key=lambda pair: pair[0])]


@MODELS.register_module()
class DDSRN(BaseModel):
    """Takes the groups of `TeacherPreprocessor`. Each size runs by itself, so no padding enters a score.

    With `random_views`, training mirrors, turns and recolours each pair and keeps its label. The teacher would not
    give quite that label, but it keeps the network from learning a small set of images by heart.
    """

    def __init__(
        self,
        width: int = 64,
        pearson_weight: float = 0.5,
        saliency_weight: float = 10.0,
        random_views: bool = False,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.scorer, self.pearson_weight, self.saliency_weight = DDSRNNetwork(width), pearson_weight, saliency_weight
        self.random_views = random_views

    def _score_random_view(self, clean: Tensor, degraded: Tensor) -> Prediction:
        """The maps are turned back, to lie on the pair as it was given."""
        mirrored = [axis for axis in (2, 3) if np.random.rand() < 0.5]
        axes, channels = (0, 1, 3, 2) if np.random.rand() < 0.5 else (0, 1, 2, 3), torch.randperm(3).tolist()
        score, *maps = self.scorer(*(images[:, channels].flip(mirrored).permute(axes) for images in (clean, degraded)))
        return Prediction(score, *(one.permute(axes).flip(mirrored) for one in maps))

    def forward(self, groups: Sequence[dict], mode: str = "predict") -> Any:
        predict = self._score_random_view if self.random_views and mode == "loss" else self.scorer
        predictions = [predict(group["clean"] / 255, group["degraded"] / 255) for group in groups]
        scores, dds = torch.cat([one.score for one in predictions]), torch.cat([group["dds"] for group in groups])
        if mode != "loss":
            return in_batch_order(
                groups, [dict(predicted=a, dds=b) for a, b in zip(scores.tolist(), dds.tolist(), strict=True)]
            )
        saliency = []
        for group, (_, _, logits) in zip(groups, predictions, strict=True):
            found = F.pad(group["detections"], (0, 0, 0, 1), value=UNUSED)  # so that there is always a row
            target = saliency_map(found[..., :4], found[..., 4] != UNUSED, group["clean"].shape[2:], logits.shape[2:])
            saliency.append(saliency_focal_loss(logits[:, 0], target))
        return dict(
            loss_score=F.smooth_l1_loss(scores, dds, beta=0.1),
            loss_pearson=self.pearson_weight * pearson_loss(scores, dds),
            loss_saliency=self.saliency_weight * torch.cat(saliency).mean(),
        )
