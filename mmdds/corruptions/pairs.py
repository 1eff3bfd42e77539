"""Degrading one or both images of an RGB-thermal pair."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.corruptions.apply import corrupt, image_identities
from mmdds.corruptions.catalogue import Cell, split_modality
from mmdds.corruptions.randomness import Randomness
from mmdds.ops.channels import same_images

_SHIFTS = (2, 4, 8, 16, 32)  # pixels


def degrade(images: Tensor, name: str, severity: int, seed: int, identities: Sequence[str] | None = None) -> Tensor:
    """`corrupt`, which also takes pairs [B, 6, H, W] and the names for them, such as "fog@thermal" and "dropped"."""
    if images.shape[1] != 6:
        return corrupt(images, name, severity, seed, identities)
    corruption, modality = split_modality(Cell(name, severity).checked().corruption)
    visible, thermal = images.chunk(2, 1)
    identities = image_identities(visible) if identities is None else identities
    if modality != "thermal":
        visible = _degrade_one(visible, corruption, severity, seed, identities)
    if modality == "visible-only":
        thermal = torch.zeros_like(thermal)
    elif modality != "visible":
        # A sensor's noise is its own, but both cameras look through the same weather.
        own = identities if corruption in ("fog", "snow", "rain") else [f"{key}/thermal" for key in identities]
        degraded = _degrade_one(thermal, corruption, severity, seed, own)
        is_grey = same_images(thermal, thermal[:, :1])[:, None, None, None]
        thermal = torch.where(is_grey, degraded[:, 1:2], degraded)
    return torch.cat([visible, thermal], 1)


def _degrade_one(images: Tensor, name: str, severity: int, seed: int, identities: Sequence[str]) -> Tensor:
    if name == "dropped":
        return torch.zeros_like(images)
    if name != "misalignment":
        return corrupt(images, name, severity, seed, identities)
    angles = Randomness(lambda: [f"{seed}/{key}/{name}" for key in identities], images.device).scalars(0, 2 * np.pi)
    shifts = (_SHIFTS[severity - 1] * np.stack([np.cos(angles), np.sin(angles)], 1)).round().astype(int).tolist()
    return torch.stack([F.pad(image, (x, -x, y, -y)) for image, (x, y) in zip(images, shifts, strict=True)])
