"""Corruptions as a pipeline step."""

from collections.abc import Sequence

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdds.corruptions import SEVERITIES, Cell, expand_names
from mmdds.corruptions.pairs import degrade
from mmdds.errors import InputError
from mmdds.ops.channels import from_bgr, to_bgr


@TRANSFORMS.register_module()
class ApplyCorruption(BaseTransform):
    """Corrupt the image. Put it straight after loading, where the benchmark applies its corruptions.

    Reads and writes `img` (uint8 BGR); adds `corruption` and `severity` (None if the image was left clean).

    Args:
        corruption: a name, a group such as "standard", or a list of these to draw from. For an RGB-thermal pair,
            "fog@thermal" and the like choose the image.
        severity: 1 to 5, or a list to draw from.
        prob: the chance that an image is corrupted at all.
        seed: with a seed, every draw and pixel depends only on it and the image, as in a sweep. With None, each
            call draws anew from NumPy's global generator, which MMEngine seeds: that is for training. The default is
            0 for one corruption at one severity with `prob` 1, and None otherwise.
    """

    def __init__(
        self,
        corruption: str | Sequence[str] = "standard",
        severity: int | Sequence[int] = SEVERITIES,
        prob: float = 1.0,
        seed: int | str | None = "auto",
    ) -> None:
        severities: Sequence = (
            severity if isinstance(severity, Sequence) and not isinstance(severity, str) else [severity]
        )
        self.cells = [Cell(name, level).checked() for name in expand_names(corruption) for level in severities]
        if not 0 <= prob <= 1 or not self.cells:
            raise InputError(f"ApplyCorruption needs a severity and a prob from 0 to 1, not {severity} and {prob}")
        if seed == "auto":
            seed = 0 if len(self.cells) == 1 and prob == 1 else None
        self.prob, self.seed = prob, None if seed is None else int(seed)

    def transform(self, results: dict) -> dict:
        image = results["img"]
        pixels = image.astype(np.uint8, copy=False)
        if image.ndim != 3 or (pixels is not image and not np.array_equal(pixels, image)):
            raise InputError("ApplyCorruption needs an 8-bit colour image; put it straight after loading")
        seed = int(np.random.randint(2**31)) if self.seed is None else self.seed
        draws = np.random.default_rng([abs(seed), int(pixels[::4].sum())])
        results["corruption"] = results["severity"] = None
        if draws.random() < self.prob:
            name, severity = results["corruption"], results["severity"] = self.cells[draws.integers(len(self.cells))]
            try:
                degraded = degrade(from_bgr(pixels), name, severity, seed)
            except InputError as error:
                raise InputError(f"{results.get('img_path') or 'image'}: {error}") from error
            results["img"] = to_bgr(degraded).astype(image.dtype, copy=False)
        return results
