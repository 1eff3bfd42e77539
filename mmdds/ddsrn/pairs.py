"""How a training pair is made: a window of an image, a corruption, and the regions that it is applied to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmdds.corruptions import Cell
from mmdds.corruptions.apply import corrupt
from mmdds.ops.detections import UNUSED
from mmdds.ops.heatmaps import overlap_counts
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import upload

_PROBES = 16


class Recipe(NamedTuple):
    """With the image, this fixes a pair's pixels. `window` is (left, top, width, height); no corruption is "clean"."""

    image: int
    window: tuple[int, int, int, int]
    flip: bool
    corruption: str
    severity: int
    seed: int

    @classmethod
    def draw(
        cls, image: int, size: Sequence[int], crop: Sequence[int] | None, cells: Sequence[Cell], seed: int
    ) -> "Recipe":
        """A random window of at most `crop`, with sides that are multiples of 32, and one of the cells or none."""
        random = np.random.RandomState(seed)
        width, height = (min(side, most) // 32 * 32 for side, most in zip(size, crop or size, strict=True))
        window = random.randint(size[0] - width + 1), random.randint(size[1] - height + 1), width, height
        name, severity = [Cell("clean", 0), *cells][random.randint(len(cells) + 1)]
        return cls(image, window, bool(random.randint(2)), name, severity, seed)

    def render(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """An image [3, H, W] -> its window, clean and corrupted all over."""
        left, top, width, height = self.window
        clean = pixels[None, :, top : top + height, left : left + width]
        clean = clean.flip(3) if self.flip else clean.contiguous()
        corrupted = (
            clean if self.corruption == "clean" else corrupt(clean, self.corruption, self.severity, self.seed, [0])
        )
        return clean[0], corrupted[0]


def probe(pixels: Tensor) -> list[int]:
    """A few values from across an image, by which to tell later that it has been made again the same."""
    return pixels.flatten()[(torch.arange(1, _PROBES + 1).double() * 0.6180339887 % 1 * pixels.numel()).long()].tolist()


def probes_agree(first: Sequence[int], second: Sequence[int]) -> bool:
    """Another CPU may round a value to the next level, and very rarely flip a JPEG coefficient."""
    return sum(abs(a - b) > 1 for a, b in zip(first, second, strict=True)) <= 2


def mix_regions(clean: Tensor, corrupted: Tensor, detections: Tensor, seeds: Sequence[int]) -> Tensor:
    """Corrupt the background and each clean-image detection's box on a coin toss; everything, if no coin says yes."""
    tosses = np.stack([np.random.RandomState(seed ^ 1).random_sample(detections.shape[1] + 1) < 0.5 for seed in seeds])
    coins, used = upload(tosses, clean.device), detections[..., 4] != UNUSED
    background, chosen, shape = coins[:, :1, None], coins[:, 1:] & used, clean.shape[2:]
    with no_autocast(clean.device):
        in_any, in_chosen = (overlap_counts(detections[..., :4], flags, shape, shape) > 0 for flags in (used, chosen))
    mask = in_chosen | (background & ~in_any) | ~(background | chosen.any(1)[:, None, None])
    return torch.where(mask[:, None], corrupted, clean)
