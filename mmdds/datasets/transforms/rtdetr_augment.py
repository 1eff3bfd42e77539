"""RT-DETR's training augmentation."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torchvision.transforms.functional as TF
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes, get_box_tensor
from PIL import Image, ImageStat

from mmdds.ops.boxes import pairwise_iou

_CROP_THRESHOLDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, None)
_CROP_TRIALS = 40


@TRANSFORMS.register_module()
class RTDETRAugment(BaseTransform):
    """Colour jitter, zoom-out, IoU crop, and the resize to `scale` (width, height), with the recipe's distributions.

    The window is drawn first, so that only the pixels that end up visible are resized and recoloured. Done in the
    recipe's order, a Full HD frame would first grow to as much as 33 megapixels.

    Reads and writes `img`, `img_shape`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
    """

    def __init__(
        self,
        scale: Sequence[int] = (640, 640),
        colour_prob: float = 0.5,
        zoom_out_prob: float = 0.5,
        crop_prob: float = 0.8,
    ) -> None:
        self.scale = scale[0], scale[1]
        self.colour_prob, self.zoom_out_prob, self.crop_prob = colour_prob, zoom_out_prob, crop_prob

    def transform(self, results: dict) -> dict:
        boxes, ignored = get_box_tensor(results["gt_bboxes"]).double().numpy(), results["gt_ignore_flags"].astype(bool)
        size = np.array(results["img"].shape[1::-1])
        window = np.array([0, 0, *size])
        if np.random.rand() < self.zoom_out_prob:
            canvas = (size * np.random.uniform(1, 4)).astype(int)
            corner = -((canvas - size) * np.random.rand(2)).astype(int)
            window = np.concatenate([corner, corner + canvas])
        if np.random.rand() < self.crop_prob and not ignored.all():
            window = iou_crop(window, boxes[~ignored])
        kept = ignored | _centres_inside(boxes, window[None])[0]
        moved = (boxes - np.tile(window[:2], 2)) * np.tile(self.scale / (window[2:] - window[:2]), 2)
        moved = moved.clip(0, self.scale * 2)
        kept &= (moved[:, 2:] - moved[:, :2] >= 1).all(1)
        results.update(
            img=self._render(results["img"], window),
            img_shape=self.scale[::-1],
            gt_bboxes=HorizontalBoxes(torch.from_numpy(moved[kept]).float()),
            gt_bboxes_labels=results["gt_bboxes_labels"][kept],
            gt_ignore_flags=results["gt_ignore_flags"][kept],
        )
        return results

    def _render(self, image: np.ndarray, window: np.ndarray) -> np.ndarray:
        """What the window shows of a BGR image that lies on black."""
        size, factors = np.array(image.shape[1::-1]), self.scale / (window[2:] - window[:2])
        near = np.ceil((-window[:2] * factors).clip(min=0) - 1e-6).astype(int)
        far = np.floor(np.minimum((size - window[:2]) * factors, self.scale) + 1e-6).astype(int)
        result = np.zeros((self.scale[1], self.scale[0], 3), np.uint8)
        if (far > near).all():
            source = (np.stack([near, far]) / factors + window[:2]).clip(0, size)
            patch = _as_rgb(image).resize(
                tuple((far - near).tolist()), Image.Resampling.BILINEAR, tuple(source.ravel().tolist())
            )
            step = math.ceil(size.max() / 64)
            result[near[1] : far[1], near[0] : far[0]] = self._recolour(patch, _as_rgb(image[::step, ::step]))
        return result

    def _recolour(self, patch: Image.Image, thumbnail: Image.Image) -> np.ndarray:
        """RGB -> BGR. Contrast pivots on the whole image's mean, which the thumbnail follows through the steps."""
        steps = [(TF.adjust_saturation, 0.5, 1.5), (TF.adjust_hue, -0.05, 0.05)]
        steps.insert(2 * np.random.randint(2), (None, 0.5, 1.5))
        for adjust, low, high in [(TF.adjust_brightness, 0.875, 1.125), *steps]:
            if np.random.rand() < self.colour_prob:
                amount = np.random.uniform(low, high)
                if adjust is None:
                    mean = ImageStat.Stat(thumbnail.convert("L")).mean[0]
                    patch = patch.point((mean + (np.arange(256) - mean) * amount).clip(0, 255).astype(int).tolist() * 3)
                else:
                    patch, thumbnail = adjust(patch, amount), adjust(thumbnail, amount)
        order, planes = np.random.permutation(3) if np.random.rand() < self.colour_prob else (2, 1, 0), patch.split()
        return np.asarray(Image.merge("RGB", [planes[channel] for channel in order]))


def _as_rgb(image: np.ndarray) -> Image.Image:
    return Image.frombuffer("RGB", image.shape[1::-1], np.ascontiguousarray(image), "raw", "BGR", 0, 1)


def _centres_inside(boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return ((centres > windows[:, None, :2]) & (centres < windows[:, None, 2:])).all(2)


def iou_crop(window: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A part of the window that holds a box's centre, and whose IoU with that box reaches a drawn threshold."""
    size = window[2:] - window[:2]
    while (threshold := _CROP_THRESHOLDS[np.random.randint(len(_CROP_THRESHOLDS))]) is not None:
        sides = np.maximum((size * np.random.uniform(0.3, 1, (_CROP_TRIALS, 2))).astype(int), 1)
        corners = window[:2] + ((size - sides) * np.random.rand(_CROP_TRIALS, 2)).astype(int)
        trials = np.hstack([corners, corners + sides])
        overlaps = pairwise_iou(torch.from_numpy(trials).double(), torch.from_numpy(boxes)).numpy()
        reached = (_centres_inside(boxes, trials) & (overlaps >= threshold)).any(1)
        accepted = reached & (sides.max(1) <= 2 * sides.min(1))
        if accepted.any():
            return trials[accepted.argmax()]
    return window
