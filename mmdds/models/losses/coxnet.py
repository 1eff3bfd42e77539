"""COXNet's two auxiliary losses, on padded boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mmdds.ops.heatmaps import centre_heatmap, region_counts


def fusion_kl_loss(fused: Tensor, thermal: Tensor, boxes: Tensor, used: Tensor, image_shape: Sequence[int]) -> Tensor:
    """KL(thermal || fused) over channels, summed over each object's region, and divided by channels and images."""
    log_q, log_p = (features.permute(0, 2, 3, 1).log_softmax(3, dtype=torch.float32) for features in (fused, thermal))
    divergence = (log_p.exp() * (log_p - log_q)).sum(3)
    return (divergence * region_counts(boxes, used, image_shape, fused.shape[2:])).sum() / (len(fused) * fused.shape[1])


def relevance_loss(
    relevance: Tensor, boxes: Tensor, used: Tensor, image_shape: Sequence[int], min_sigma: float
) -> Tensor:
    """CenterNet's focal loss of relevance maps [B, 1, H, W], averaged over the images that have objects."""
    target = centre_heatmap(boxes, used, image_shape, relevance.shape[2:], min_sigma)
    p, is_peak, has_objects = relevance[:, 0].clamp(1e-4, 1 - 1e-4), target >= 0.999, used.any(1)
    terms = torch.where(is_peak, (1 - p) ** 2 * p.log(), (1 - target) ** 4 * p**2 * (1 - p).log())
    by_image = -terms.sum((1, 2)) / is_peak.sum((1, 2)).clamp(min=1)
    return (by_image * has_objects).sum() / has_objects.sum().clamp(min=1)
