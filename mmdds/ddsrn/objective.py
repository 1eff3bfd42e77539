"""The losses that train DDSRN."""

import torch
import torch.nn.functional as F
from torch import Tensor


def pearson_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """1 - the correlation over the batch; 0 when either side is constant."""
    x, y = predicted - predicted.mean(), target - target.mean()
    spreads = torch.stack([x.square().sum(), y.square().sum()])
    return (1 - (x * y).sum() / spreads.clamp(min=1e-12).sqrt().prod()) * (spreads > 1e-12).all()


def saliency_focal_loss(logits: Tensor, target: Tensor) -> Tensor:
    """[B, ...] -> [B]."""
    entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (0.25 * (1 - torch.exp(-entropy)) ** 2 * entropy).flatten(1).mean(1)
