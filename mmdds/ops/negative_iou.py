"""The negative-IoU box loss of VRes."""

import torch
from torch import Tensor

from mmdds.errors import InputError, check_choice
from mmdds.ops.boxes import box_area

MODES = ("proposed", "literal", "damped")


def negative_iou_loss(pred: Tensor, target: Tensor, mode: str = "proposed", eps: float = 1e-12) -> Tensor:
    """-2 (I - G) / S, for intersection area I, gap area G and summed box areas S.

    It is -1 for equal boxes, 0 at contact, and grows as the boxes part, so it has a gradient where IoU has none.

    Args:
        pred, target: [N, 4] as (x1, y1, x2, y2), in any unit.
        mode: "proposed": G is the corner rectangle between the boxes plus a strip for each gap, which pulls every
            disjoint pair together. "literal": G is the gap rectangle alone. "damped": the proposed gap term under
            a logarithm, for heads whose boxes can be far off.

    Returns:
        [N], in at least float32.
    """
    check_choice("negative-IoU mode", mode, MODES)
    if pred.shape != target.shape or pred.shape[-1:] != (4,):
        raise InputError(f"pred and target must both be [N, 4], not {list(pred.shape)} and {list(target.shape)}")
    dtype = torch.promote_types(pred.dtype, torch.float32)
    pred, target = pred.to(dtype), target.to(dtype)
    overlap = torch.minimum(pred[..., 2:], target[..., 2:]) - torch.maximum(pred[..., :2], target[..., :2])
    across, down = overlap.unbind(-1)
    total = (box_area(pred) + box_area(target)).clamp(min=eps)
    dice = 2 * across.clamp(min=0) * down.clamp(min=0) / total
    if mode == "literal":
        gap = (across * down).abs() * (overlap < 0).any(-1)
    else:
        gap_x, gap_y = (-overlap).relu().unbind(-1)
        width, height = ((pred[..., 2:] - pred[..., :2] + target[..., 2:] - target[..., :2]) / 2).unbind(-1)
        gap = gap_x * gap_y + gap_x * height + gap_y * width
    penalty = 2 * gap / total
    return (penalty.clamp(min=0).log1p() if mode == "damped" else penalty) - dice
