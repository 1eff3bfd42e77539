"""A config's test pipeline and data preprocessor, for images that are already in memory."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmcv.transforms import Compose
from mmdet.datasets.transforms import PackDetInputs, Pad, Resize
from mmdet.models.data_preprocessors import DetDataPreprocessor
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmdds.engine.config_edits import DEGRADING_STEPS, type_name
from mmdds.ops.channels import swap_red_and_blue
from mmdds.ops.transfer import upload

_SKIPPED = ("LoadAnnotations", "LoadPanopticAnnotations", *DEGRADING_STEPS)


class Geometry(NamedTuple):
    """What the pipeline does to every image of one size. Shapes are (height, width)."""

    resized: tuple[int, int]
    padded: tuple[int, int]
    pad_colour: Tensor
    sample: DetDataSample


class Preprocessing:
    """uint8 RGB [B, C, H, W] -> the network's input and data samples.

    Resizing, padding and normalising are done for the whole batch on its device if `batched` is true, which it can
    be only for pipelines that do nothing else. Otherwise each image goes through the pipeline as it is written.
    """

    def __init__(self, steps: Sequence[dict], preprocessor: nn.Module, channels: int, classes: Sequence[str]) -> None:
        loaders = [step for step in steps if type_name(step).startswith("LoadImage")]
        self.pipeline = Compose([step for step in steps if step not in loaders and type_name(step) not in _SKIPPED])
        self.preprocessor, self.channels, self.classes = preprocessor, channels, tuple(classes)
        self.to_float = any(loader.get("to_float32") for loader in loaders)
        kinds = [type(step) for step in self.pipeline.transforms]
        self.resize = next((step for step in self.pipeline.transforms if type(step) is Resize), None)
        self.batched = (
            kinds in ([*first, *second, PackDetInputs] for first in ([], [Resize]) for second in ([], [Pad]))
            and all(getattr(step, "padding_mode", "constant") == "constant" for step in self.pipeline.transforms)
            and getattr(self.resize, "interpolation", "bilinear") == "bilinear"
            and type(preprocessor).forward is DetDataPreprocessor.forward
            and not self.to_float
        )
        self.geometry = lru_cache(maxsize=64)(self._measure)

    def __call__(self, images: Tensor) -> tuple[Tensor, list[DetDataSample] | None]:
        """Batched images all share `geometry(...).sample`, so they come without data samples."""
        if self.batched:
            return self._on_device(images), None
        packed = [
            self._as_written(image)
            for image in swap_red_and_blue(images).permute(0, 2, 3, 1).contiguous().cpu().numpy()
        ]
        data = self.preprocessor({key: [item[key] for item in packed] for key in ("inputs", "data_samples")})
        return data["inputs"], data["data_samples"]

    def _as_written(self, image: np.ndarray) -> dict:
        shape, image = image.shape[:2], image.astype(np.float32) if self.to_float else image
        known = dict(img_id=0, img_path=None, text=self.classes, custom_entities=True)
        return self.pipeline(dict(img=image, img_shape=shape, ori_shape=shape, **known))

    def _measure(self, height: int, width: int) -> Geometry:
        """Run the pipeline once on a blank image, so that its own rounding rules decide the sizes."""
        packed = self._as_written(np.zeros((height, width, self.channels), np.uint8))
        sample, pixels = packed["data_samples"], packed["inputs"]
        across, down = sample.get("scale_factor", (1.0, 1.0))
        divisor = getattr(self.preprocessor, "pad_size_divisor", 1)
        shape = tuple(side + -side % divisor for side in pixels.shape[1:])
        sample.set_metainfo(dict(batch_input_shape=shape, pad_shape=shape, scale_factor=(across, down)))
        colour = pixels[None, :, -1:, -1:].float()
        return Geometry((round(height * down), round(width * across)), tuple(pixels.shape[1:]), colour, sample)

    def _on_device(self, images: Tensor) -> Tensor:
        resized, padded, pad_colour, sample = self.geometry(*images.shape[2:])
        to_rgb = self.preprocessor._channel_conversion
        pixels = images if to_rgb else swap_red_and_blue(images)
        if resized != images.shape[2:]:
            pixels = self._resized(pixels, resized)
        if padded != resized:
            colour = upload(swap_red_and_blue(pad_colour) if to_rgb else pad_colour, images.device)
            canvas = colour.repeat(len(images), 1, *padded)
            canvas[..., : resized[0], : resized[1]] = pixels
            pixels = canvas
        pixels = pixels.float()
        if self.preprocessor._enable_normalize:
            pixels = pixels.sub_(self.preprocessor.mean).div_(self.preprocessor.std)  # type: ignore[arg-type]
        height, width = sample.batch_input_shape
        if (height, width) != padded:
            pixels = F.pad(pixels, (0, width - padded[1], 0, height - padded[0]), value=self.preprocessor.pad_value)  # type: ignore[arg-type]
        return pixels

    def _resized(self, images: Tensor, size: tuple[int, int]) -> Tensor:
        assert self.resize is not None
        antialias = self.resize.backend == "pillow"
        if antialias and images.is_cpu:  # torch's 8-bit kernel follows Pillow's
            return F.interpolate(
                images.contiguous(memory_format=torch.channels_last), size, mode="bilinear", antialias=True
            )
        pixels = F.interpolate(images.float(), size, mode="bilinear", antialias=antialias)
        # OpenCV's fixed-point arithmetic drops low bits, which on average takes an eighth of a level off.
        return pixels.add_(0.5 if antialias else 0.375).floor_()
