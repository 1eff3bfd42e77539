"""Perceptual losses for configs."""

from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdds.ddsrn.feature_loss import DDSRNFeatureLoss
from mmdds.ops.lpips import load_lpips

MODELS.register_module(module=DDSRNFeatureLoss)


@MODELS.register_module()
class LPIPSLoss(nn.Module):
    """LPIPS between RGB batches in [0, 1], at their own size. Like `DDSRNFeatureLoss`, it hides its frozen network."""

    network: nn.Module

    def __init__(self, net: str = "alex", trunk: str | None = None, loss_weight: float = 1.0) -> None:
        super().__init__()
        vars(self)["network"], self.loss_weight = load_lpips(net, trunk), loss_weight

    def forward(self, restored: Tensor, reference: Tensor) -> Tensor:
        return self.loss_weight * self.network.to(restored.device)(restored, reference, normalize=True).float().mean()
