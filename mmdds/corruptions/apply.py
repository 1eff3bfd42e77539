"""The entry point for corrupting images."""

import hashlib
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from mmdds.corruptions import blur, digital, jpeg, light, noise, weather
from mmdds.corruptions.catalogue import ALL, Cell, needs_pair
from mmdds.corruptions.randomness import Randomness
from mmdds.errors import InputError
from mmdds.ops.precision import no_autocast

MIN_SIDE, MAX_SIDE = 32, 8192
_GPU_PIXELS_PER_CHUNK = 1 << 25
# Flat areas come out at whole numbers, where rounding noise would decide which way truncation goes.
_TRUNCATION_GUARD = 1e-3
# uint8 [B, 3, H, W], a level from 0 to 4 and randomness -> uint8, or floats on the 0-255 scale to be truncated.
_FUNCTIONS: dict[str, Callable[[Tensor, int, Randomness], Tensor]] = {
    name: function
    for module in (blur, digital, jpeg, light, noise, weather)
    for name, function in vars(module).items()
    if name in ALL
}


def corrupt(
    images: Tensor, name: str, severity: int, seed: int = 0, identities: Sequence[int | str] | None = None
) -> Tensor:
    """Corrupt a batch of images. Global random state is neither read nor changed.

    Args:
        images: uint8 RGB [B, 3, H, W], on any device, with sides from 32 to 8192.
        name: one of `mmdds.corruptions.ALL`.
        severity: 1 to 5.
        seed: with the image's identity, the name and the severity, it fixes the result.
        identities: one for each image. By default they come from the pixels (`image_identities`), so an image gets
            the same corruption in any batch, at any position and under any file name.

    Returns:
        uint8 RGB [B, 3, H, W], on the same device.
    """
    if needs_pair(Cell(name, severity).checked().corruption):
        raise InputError(f"{name} is for RGB-thermal pairs")
    _check_images(images)
    if identities is not None and len(identities) != len(images):
        raise InputError(f"got {len(identities)} identities for {len(images)} images")
    result = torch.empty(images.shape, dtype=torch.uint8, device=images.device)
    # On a CPU, one image at a time stays in cache.
    step = max(1, _GPU_PIXELS_PER_CHUNK // (images.shape[2] * images.shape[3])) if images.is_cuda else 1
    with no_autocast(images.device):
        for start in range(0, len(images), step):
            rows = slice(start, start + step)
            chunk = images[rows].contiguous()

            def keys(chunk: Tensor = chunk, rows: slice = rows) -> list[str]:
                known = image_identities(chunk) if identities is None else identities[rows]
                return [f"{seed}/{identity}/{name}/{int(severity)}" for identity in known]

            pixels = _FUNCTIONS[name](chunk, int(severity) - 1, Randomness(keys, images.device))
            if pixels.is_floating_point():
                pixels = pixels.add_(_TRUNCATION_GUARD).clamp_(0, 255)
                # A CPU converts floats to int16 with vector instructions, but not to uint8.
                pixels = pixels if images.is_cuda else pixels.short()
            result[rows] = pixels
    return result


def image_identities(images: Tensor) -> list[str]:
    """A fingerprint of each uint8 [C, H, W] image, the same on every device."""
    row_sums = images.sum(-1, dtype=torch.int32).cpu().numpy()
    return [hashlib.blake2b(sums.tobytes(), digest_size=8).hexdigest() for sums in row_sums]


def check_size(height: int, width: int) -> None:
    if min(height, width) < MIN_SIDE or max(height, width) > MAX_SIDE:
        raise InputError(f"corruptions need sides from {MIN_SIDE} to {MAX_SIDE} pixels, not {width}x{height}")


def _check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor):
        raise InputError(f"images must be a uint8 tensor [B, 3, H, W], not {type(images).__name__}")
    if images.dtype != torch.uint8 or images.ndim != 4 or images.shape[1] != 3:
        raise InputError(f"images must be uint8 [B, 3, H, W], not {images.dtype} {list(images.shape)}")
    check_size(*images.shape[2:])
