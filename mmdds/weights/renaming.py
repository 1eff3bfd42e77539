"""What the converters share."""

import re
from collections.abc import Callable, Mapping, Sequence

import torch
from mmdet.datasets import CocoDataset
from torch import Tensor

Rules = Sequence[tuple[str, str | Callable[[re.Match], str]]]


def rename(weights: Mapping[str, Tensor], rules: Rules) -> dict[str, Tensor]:
    """Apply every (pattern, replacement) rule to every key, in order. Unknown keys stay, so loading reports them."""
    renamed = {}
    for key, value in weights.items():
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        renamed[key] = value
    return renamed


def pack_attention(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Join separate q_proj, k_proj and v_proj tensors into PyTorch's in_proj ones."""
    for key in [key for key in weights if ".q_proj." in key]:
        parts = [weights.pop(key.replace("q_proj", f"{role}_proj")) for role in "qkv"]
        weights[key.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    return weights


def as_checkpoint(weights: dict[str, Tensor], num_classes: int) -> dict:
    """Published weights carry no class names; 80 classes are COCO's."""
    coco = CocoDataset.METAINFO["classes"]
    return dict(state_dict=weights, meta=dict(dataset_meta=dict(classes=coco)) if num_classes == len(coco) else {})
