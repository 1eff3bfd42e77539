"""The negative-IoU loss, for any MMDetection head that takes a box loss."""

from mmdet.models.losses.utils import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdds.errors import check_choice
from mmdds.ops.negative_iou import MODES, negative_iou_loss

_REDUCTIONS = ("none", "mean", "sum")


@MODELS.register_module()
class NegativeIoULoss(nn.Module):
    """1 + `mmdds.negative_iou_loss`, so that equal boxes cost 0, as in MMDetection's other IoU losses.

    Like them it needs decoded boxes: an anchor head must set `reg_decoded_bbox=True`.
    """

    def __init__(
        self, mode: str = "proposed", eps: float = 1e-12, reduction: str = "mean", loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        check_choice("negative-IoU mode", mode, MODES)
        check_choice("reduction", reduction, _REDUCTIONS)
        self.mode, self.eps, self.reduction, self.loss_weight = mode, eps, reduction, loss_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | Tensor | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        reduction = reduction_override or self.reduction
        check_choice("reduction", reduction, _REDUCTIONS)
        if weight is not None:
            weight = weight.mean(-1) if weight.ndim == pred.ndim else weight
            # Heads fill unweighted rows with zero boxes, whose unbounded loss must not reach the sum as 0 * inf.
            pred = pred.where(weight[..., None] != 0, target.to(pred.dtype))
        loss = 1 + negative_iou_loss(pred, target, self.mode, self.eps)
        return self.loss_weight * weight_reduce_loss(loss, weight, reduction, avg_factor)
