"""One level of the orthonormal 2D wavelet transform, differentiable, equal to PyWavelets' in periodization mode."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pywt
import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.errors import InputError


class Bands(NamedTuple):
    """Each is [B, C, ceil(H / 2), ceil(W / 2)]. `lh` is left minus right (PyWavelets' cV), `hl` top minus bottom."""

    ll: Tensor
    lh: Tensor
    hl: Tensor
    hh: Tensor


def check_wavelet(name: str) -> None:
    if name not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(name).orthogonal or name == "dmey":
        raise InputError(f"{name!r} is not an orthogonal wavelet of PyWavelets, such as haar, db2, sym4 or coif1")


def dwt2(x: Tensor, wavelet: str = "haar") -> Bands:
    """An odd side is first extended by repeating its last row or column."""
    height, width = x.shape[2:]
    if height % 2 or width % 2:
        x = F.pad(x, (0, width % 2, 0, height % 2), mode="replicate")
    if wavelet == "haar":
        top, bottom = x.unflatten(2, (-1, 2)).unbind(3)
        return Bands(*_haar(*top.unflatten(3, (-1, 2)).unbind(4), *bottom.unflatten(3, (-1, 2)).unbind(4)))
    down, across = (_analysis(wavelet, side, x.device, x.dtype) for side in x.shape[2:])
    low, high = (down @ x @ across.T).chunk(2, 2)
    return Bands(*low.chunk(2, 3), *high.chunk(2, 3))


def idwt2(bands: Bands, size: tuple[int, ...] | None = None, wavelet: str = "haar") -> Tensor:
    """The inverse of `dwt2`, cut to `size` (height, width) if that is given."""
    if wavelet == "haar":
        a, b, c, d = (corner.permute(0, 2, 3, 1) for corner in _haar(*bands))  # stacked so as to stay channels-last
        x = (
            torch.stack([torch.stack([a, b], 3), torch.stack([c, d], 3)], 2)
            .flatten(3, 4)
            .flatten(1, 2)
            .permute(0, 3, 1, 2)
        )
    else:
        joined = torch.cat([torch.cat(bands[:2], 3), torch.cat(bands[2:], 3)], 2)
        down, across = (_analysis(wavelet, side, joined.device, joined.dtype) for side in joined.shape[2:])
        x = down.T @ joined @ across
    return x if size is None or size == x.shape[2:] else x[..., : size[0], : size[1]]


def _haar(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The corners of 2x2 blocks to their bands. It is its own inverse."""
    left, right, left_change, right_change = (a + c) / 2, (b + d) / 2, (a - c) / 2, (b - d) / 2
    return left + right, left - right, left_change + right_change, left_change - right_change


@cache
def _analysis(wavelet: str, length: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """The orthogonal matrix of the filters, wrapped around: low-pass rows, then high-pass rows."""
    check_wavelet(wavelet)
    with torch.inference_mode(False):
        return torch.from_numpy(np.vstack(pywt.dwt(np.eye(length), wavelet, "periodization", axis=0))).to(device, dtype)
