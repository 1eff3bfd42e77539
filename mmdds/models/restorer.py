"""Training a restorer in MMEngine's loops."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModel

from mmdds.ddsrn.restoration_network import RestorationNetwork
from mmdds.models.ddsrn import in_batch_order


@MODELS.register_module()
class Restorer(BaseModel):
    """Learns to undo the corruptions of `DegradedPairDataset`, by L1 and an optional `loss_perceptual`."""

    def __init__(self, width: int = 32, loss_perceptual: dict | None = None, init_cfg: dict | None = None) -> None:
        super().__init__(dict(type="mmengine.BaseDataPreprocessor", non_blocking=True), init_cfg)
        self.restorer = RestorationNetwork(width)
        self.loss_perceptual = MODELS.build(loss_perceptual) if loss_perceptual else None

    def forward(self, groups: Sequence[dict], mode: str = "predict") -> Any:
        pairs = [(self.restorer(group["corrupted"] / 255), group["clean"] / 255) for group in groups]
        if mode != "loss":
            errors = torch.cat([(restored.clamp(0, 1) - clean).square().mean((1, 2, 3)) for restored, clean in pairs])
            return in_batch_order(groups, [dict(squared_error=error) for error in errors.tolist()])
        terms = dict(loss_l1=F.l1_loss, loss_perceptual=self.loss_perceptual)
        count = sum(len(clean) for _, clean in pairs)
        return {name: sum(loss(*pair) * len(pair[0]) for pair in pairs) / count for name, loss in terms.items() if loss}
