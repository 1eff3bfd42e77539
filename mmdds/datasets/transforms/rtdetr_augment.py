"""RT-DETR's training augmentation."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes, get_box_tensor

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
        # The part of the image that the window shows, and where it lands. Boxes follow the rounded landing place.
        shown, factors = window.reshape(2, 2).clip(0, size), self.scale / (window[2:] - window[:2])
        landing = ((shown - window[:2]) * factors).round().astype(int)
        stretch = (landing[1] - landing[0]) / np.maximum(shown[1] - shown[0], 1)
        moved = ((boxes.reshape(-1, 2, 2) - shown[0]) * stretch + landing[0]).clip(*landing).reshape(-1, 4)
        kept = ignored | _centres_inside(boxes, window[None])[0]
        kept &= (moved[:, 2:] - moved[:, :2] >= 1).all(1)
        results.update(
            img=self._render(results["img"], shown, landing),
            img_shape=self.scale[::-1],
            gt_bboxes=HorizontalBoxes(torch.from_numpy(moved[kept]).float()),
            gt_bboxes_labels=results["gt_bboxes_labels"][kept],
            gt_ignore_flags=results["gt_ignore_flags"][kept],
        )
        return results

    def _render(self, image: np.ndarray, shown: np.ndarray, landing: np.ndarray) -> np.ndarray:
        """Both places are [[x1, y1], [x2, y2]]. The rest of the result is black."""
        result = np.zeros((self.scale[1], self.scale[0], 3), np.uint8)
        (x1, y1), (x2, y2) = landing.tolist()
        if x2 > x1 and y2 > y1:
            part = torch.from_numpy(np.ascontiguousarray(image[shown[0, 1] : shown[1, 1], shown[0, 0] : shown[1, 0]]))
            # torch's 8-bit kernel is Pillow's filter, several times as fast.
            patch = F.interpolate(part[None].permute(0, 3, 1, 2), (y2 - y1, x2 - x1), mode="bilinear", antialias=True)
            step = math.ceil(max(image.shape) / 64)
            pictures = patch[0].permute(1, 2, 0).numpy(), image[::step, ::step]
            result[y1:y2, x1:x2] = self._recolour(*map(np.ascontiguousarray, pictures))
        return result

    def _recolour(self, patch: np.ndarray, thumbnail: np.ndarray) -> np.ndarray:
        """Contrast pivots on the whole image's mean, which the thumbnail follows through the steps."""
        steps = [("saturation", 0.5, 1.5), ("hue", -0.05, 0.05)]
        steps.insert(2 * np.random.randint(2), ("contrast", 0.5, 1.5))
        for name, low, high in [("brightness", 0.875, 1.125), *steps]:
            if np.random.rand() < self.colour_prob:
                amount, mean = np.random.uniform(low, high), float(cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).mean())
                patch, thumbnail = (adjust_colour(picture, name, amount, mean) for picture in (patch, thumbnail))
        if np.random.rand() < self.colour_prob:
            planes = cv2.split(patch)
            patch = cv2.merge([planes[channel] for channel in np.random.permutation(3)])
        return patch


def adjust_colour(image: np.ndarray, name: str, amount: float, mean_grey: float) -> np.ndarray:
    """torchvision's adjustment of this name, on a BGR image."""
    if name == "hue":
        hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)
        hsv[..., 0] += np.uint8(round(amount * 256) % 256)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL)
    if name == "saturation":
        return cv2.addWeighted(image, amount, cv2.merge([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)] * 3), 1 - amount, 0)
    return cv2.addWeighted(image, amount, image, 0, (1 - amount) * mean_grey * (name == "contrast"))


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
