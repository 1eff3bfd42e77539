"""Baseline JPEG with 4:2:0 chroma, without the lossless entropy coding."""

import io
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.fft import dct
from torch import Tensor

from mmdds.corruptions.filters import luma
from mmdds.corruptions.randomness import Randomness
from mmdds.ops.transfer import upload

_BLUE_SCALE, _RED_SCALE = 1.772, 1.402


@lru_cache(maxsize=10)
def _tables(quality: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The 64x64 block DCT, and the luma and chroma quantisation steps that Pillow uses at this quality."""
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, "JPEG", quality=quality)
    steps = Image.open(buffer).quantization  # type: ignore[attr-defined]
    basis = dct(np.eye(8), norm="ortho")
    # A GPU multiplies float32 matrices differently from one batch size to the next, and in TF32 if allowed to.
    dtype = np.float64 if device.type == "cuda" else np.float32
    return upload(np.kron(basis, basis).astype(dtype), device), upload(np.array([steps[0], steps[1]], dtype), device)


def _quantise(planes: Tensor, basis: Tensor, steps: Tensor) -> Tensor:
    """Encode and decode planes [B, C, H, W] that are centred on 0, with sides that are multiples of 8."""
    batch, channels, height, width = planes.shape
    blocks = planes.view(-1, 8, width // 8, 8).transpose(1, 2).reshape(-1, 64).to(basis.dtype)
    # As in libjpeg, coefficients are kept to an eighth and halves round away from 0.
    levels = (blocks @ (basis * 8)).round_().mul_((1 + 1e-6) / (8 * steps)).round_()
    decoded = (levels @ (basis.T * steps[:, None])).float().add_(0.501).floor_().clamp_(-128, 127)
    return decoded.view(-1, width // 8, 8, 8).transpose(1, 2).reshape(batch, channels, height, width)


def jpeg_compression(images: Tensor, level: int, random: Randomness) -> Tensor:
    basis, steps = _tables((25, 18, 15, 10, 7)[level], images.device)
    height, width = images.shape[2:]
    pixels = images.float()
    if width % 16 or height % 2:
        pixels = F.pad(pixels, [0, -width % 16, 0, height % 2], mode="replicate")
    grey = luma(pixels)
    chroma = pixels[:, ::2] - grey
    chroma[:, 0].div_(_RED_SCALE)
    chroma[:, 1].div_(_BLUE_SCALE)
    chroma = chroma.round_()[:, :, ::2] + chroma[:, :, 1::2]
    bias = torch.arange(chroma.shape[3] // 2, device=images.device) % 2 + 1.0  # libjpeg's, to round evenly
    chroma = (chroma[..., ::2] + chroma[..., 1::2]).add_(bias).mul_(0.25).floor_()

    grey = _quantise(_whole_blocks(grey.round_().sub_(128)), basis, steps[0])[..., :height, :width]
    chroma = _quantise(_whole_blocks(chroma), basis, steps[1])[..., : (height + 1) // 2, : (width + 1) // 2]
    red, blue = F.interpolate(chroma, scale_factor=2, mode="bilinear").round_()[..., :height, :width].unbind(1)

    grey, result = grey[:, 0].add_(128.5), pixels[..., :height, :width]  # the input's copy is no longer needed
    torch.add(grey, red, alpha=_RED_SCALE, out=result[:, 0])
    torch.sub(grey, red, alpha=0.714136, out=result[:, 1]).sub_(blue, alpha=0.344136)
    torch.add(grey, blue, alpha=_BLUE_SCALE, out=result[:, 2])
    return result


def _whole_blocks(planes: Tensor) -> Tensor:
    missing = -planes.shape[2] % 8
    return F.pad(planes, [0, 0, 0, missing], mode="replicate") if missing else planes
