"""Random numbers that depend only on a key for each image: not on the batch, the device or global state."""

import hashlib
import math
import random
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from mmdds.ops.transfer import upload


@lru_cache(maxsize=6)
def _fixed_words(count: int, device: torch.device) -> Tensor:
    # NumPy guarantees that a bit generator's raw stream never changes.
    return upload(np.random.PCG64(0).random_raw(count // 2).view(np.int32), device)


class Randomness:
    """Draws for a batch of images.

    A random field is a fixed table of random words, scrambled with an XOR and an odd multiplier drawn from the
    image's key. Both steps are bijections, so each field is exactly uniform, and costs two passes on any device.
    """

    def __init__(self, keys: Callable[[], Sequence[str]], device: torch.device) -> None:
        self._keys, self.device = keys, device

    @cached_property
    def _generators(self) -> list[random.Random]:
        return [random.Random(hashlib.blake2b(key.encode(), digest_size=16).digest()) for key in self._keys()]

    def scalars(self, low: float = 0.0, high: float = 1.0) -> np.ndarray:
        """One uniform number for each image, on the host."""
        return np.array([low + (high - low) * generator.random() for generator in self._generators])

    def words(self, *shape: int) -> Tensor:
        """Uniform int32 [B, *shape]. Use the high bits: the low ones are related between keys."""
        count = math.prod(shape)
        table = _fixed_words(max(1 << 20, 1 << (count - 1).bit_length()), self.device)[:count]
        keys = np.stack([self.scalars(0, 2**32), self.scalars(0, 2**32)]).astype(np.uint32).view(np.int32)
        keys[1] |= 1
        mask, multiplier = upload(keys, self.device)[..., None]
        return (table ^ mask).mul_(multiplier).view(-1, *shape)

    def symmetric(self, *shape: int) -> Tensor:
        """Uniform float32 [B, *shape], strictly between -1 and 1."""
        return self.words(*shape).float().mul_((1 - 2.0**-24) / 2**31)

    def normal(self, *shape: int, std: float = 1.0) -> Tensor:
        """Gaussian float32 [B, *shape] with mean 0."""
        return self.symmetric(*shape).erfinv_().mul_(std * math.sqrt(2))
