"""Pixel layouts. A batch has three channels, or six for a visible image followed by its thermal mate."""

import numpy as np
import torch
from torch import Tensor


def swap_red_and_blue(images: Tensor) -> Tensor:
    """RGB <-> BGR, for each three channels of [B, C, H, W]."""
    return images.unflatten(1, (-1, 3)).flip(2).flatten(1, 2)


def from_bgr(image: np.ndarray) -> Tensor:
    """A pipeline's BGR image [H, W, C] -> an RGB batch of one."""
    return swap_red_and_blue(torch.from_numpy(image.transpose(2, 0, 1).copy())[None])


def to_bgr(images: Tensor) -> np.ndarray:
    return np.stack(list(swap_red_and_blue(images)[0].cpu().numpy()), -1)


def same_images(first: Tensor, second: Tensor) -> Tensor:
    """[..., C, H, W] -> whether every pixel is equal, [...]."""
    return torch.eq(first, second).flatten(-3).view(torch.uint8).amin(-1).bool()
