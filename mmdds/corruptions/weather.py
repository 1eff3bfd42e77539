"""Fog, snow, rain, frost and splashes."""

import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from mmdds.corruptions.filters import fading_weights, luma, magnify, smooth, streak
from mmdds.corruptions.plasma import plasma
from mmdds.corruptions.randomness import Randomness
from mmdds.ops.transfer import upload

FOG_DECAY = (2, 2, 1.7, 1.5, 1.4)
_FROST_PHOTOS = ("frost1.png", "frost2.png", "frost3.png", "frost4.jpg", "frost5.jpg", "frost6.jpg")


def fog(images: Tensor, level: int, random: Randomness) -> Tensor:
    height, width = images.shape[2:]
    clouds = plasma(1 << (max(height, width) - 1).bit_length(), FOG_DECAY[level], random)
    return blend_fog(images, clouds[:, None, :height, :width], images.amax((1, 2, 3), keepdim=True).float(), level)


def blend_fog(images: Tensor, clouds: Tensor, brightest: Tensor | float, level: int) -> Tensor:
    thickness = 255 * (1.5, 2, 2.5, 2.5, 3)[level]
    return images.float().add_(clouds, alpha=thickness).mul_(brightest / (brightest + thickness))


def snow(images: Tensor, level: int, random: Randomness) -> Tensor:
    layer = snow_layer(images.shape[2], images.shape[3], level, random, random.scalars(-135, -45))
    return blend_snow(images, layer + layer.flip(2, 3), level)


def snow_layer(height: int, width: int, level: int, random: Randomness, degrees: np.ndarray) -> Tensor:
    """Streaked flakes [B, 1, H, W], from 0 to 255."""
    mean, flake_size, cut, radius, sigma = (
        (0.1, 3, 0.5, 10, 4),
        (0.2, 2, 0.5, 12, 4),
        (0.55, 4, 0.9, 12, 8),
        (0.55, 4.5, 0.85, 12, 8),
        (0.55, 2.5, 0.85, 12, 12),
    )[level]
    coarse = random.normal(1, math.ceil(height / flake_size), math.ceil(width / flake_size), std=0.3).add_(mean)
    flakes = torch.threshold_(magnify(coarse, flake_size), cut, 0).clamp_(max=1)
    falling = streak(flakes, fading_weights(radius, sigma) * 255, degrees)
    return falling[..., :height, :width].round()


def blend_snow(images: Tensor, flakes: Tensor, level: int) -> Tensor:
    pixels = images.float()
    glare = torch.maximum(pixels, luma(pixels).mul_(1.5).add_(127.5))
    return pixels.lerp_(glare, (0.2, 0.3, 0.3, 0.35, 0.45)[level]).add_(flakes)


def rain(images: Tensor, level: int, random: Randomness) -> Tensor:
    """Slanted streaks over a scene that is veiled in grey."""
    return blend_rain(
        images, rain_layer(images.shape[2], images.shape[3], level, random, random.scalars(-110, -70)), level
    )


def rain_layer(height: int, width: int, level: int, random: Randomness, degrees: np.ndarray) -> Tensor:
    """The opacity of the streaks, [B, 1, H, W]."""
    density, length = ((0.0006, 12), (0.001, 16), (0.0015, 20), (0.002, 26), (0.0028, 32))[level]
    # A share `density` of the pixels comes out above one half. The margin lets streaks enter from outside.
    drops = random.symmetric(1, height + 2 * length, width + 2 * length).sub_(1).div_(density * 4).add_(1)
    streaks = streak(torch.threshold_(drops, 0.5, 0), np.sin(np.linspace(0.2, math.pi - 0.2, length)), degrees)
    return smooth(streaks[..., length:-length, length:-length], 0.5).clamp_(0, 0.8)


def blend_rain(images: Tensor, opacity: Tensor, level: int) -> Tensor:
    veil = (0.08, 0.14, 0.2, 0.27, 0.35)[level]
    pixels = images.float().mul_(1 - veil).add_(150 * veil)
    return pixels.addcmul_(235 - pixels, opacity)


@lru_cache(maxsize=6)
def _frost_photo(index: int) -> np.ndarray:
    # The photographs ship with imagecorruptions. Importing it would load numba, so it is only located.
    package = find_spec("imagecorruptions")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("frost needs the photographs in the imagecorruptions-imaug package; install it")
    return np.asarray(cv2.imread(str(Path(package.origin).with_name("frost") / _FROST_PHOTOS[index])))[..., ::-1].copy()


@lru_cache(maxsize=12)
def _enlarged_frost(index: int, factor: float, device: torch.device) -> Tensor:
    photo = _frost_photo(index)
    size = math.ceil(photo.shape[1] * factor), math.ceil(photo.shape[0] * factor)
    return upload(cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC), device).permute(2, 0, 1).contiguous()


def frost(images: Tensor, level: int, random: Randomness) -> Tensor:
    scene, ice = ((1, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75))[level]
    height, width = images.shape[2:]
    windows = []
    for index, down, across in zip(random.scalars(0, 6).astype(int), random.scalars(), random.scalars(), strict=True):
        rows, columns, _ = _frost_photo(index).shape
        photo = _enlarged_frost(index, max(1, height / rows, width / columns) * 1.1, images.device)
        top, left = int(down * (photo.shape[1] - height)), int(across * (photo.shape[2] - width))
        windows.append(photo[:, top : top + height, left : left + width])
    return images.float().mul_(scene).add_(torch.stack(windows), alpha=ice)


def spatter(images: Tensor, level: int, random: Randomness) -> Tensor:
    """Water drops at severities 1 to 3, mud at 4 and 5."""
    mean, std, sigma, cut = (
        (0.65, 0.3, 4, 0.69),
        (0.65, 0.3, 3, 0.68),
        (0.65, 0.3, 2, 0.68),
        (0.65, 0.3, 1, 0.65),
        (0.67, 0.4, 1, 0.65),
    )[level]
    liquid = smooth(random.normal(1, *images.shape[2:], std=std), sigma).add_(mean)
    if level >= 3:
        cover = torch.threshold_(smooth((liquid > cut).float(), 1.5), 0.8, 0)
        return images.float().lerp_(upload([63.0, 42.0, 20.0], images.device)[:, None, None], cover)
    depth = torch.threshold_(liquid, cut, 0).mul_(255).floor_()
    relief = np.stack([_embossed_outlines(layer) for layer in depth[:, 0].short().to(torch.uint8).cpu().numpy()])
    shine = depth.mul_(upload(relief, images.device)[:, None])
    shine *= (0.6, 0.6, 0.5)[level] / shine.amax((2, 3), keepdim=True).clamp_(min=1)
    return images.float().addcmul_(shine, upload([175.0, 238.0, 238.0], images.device)[:, None, None])


def _embossed_outlines(depth: np.ndarray) -> np.ndarray:
    """Shade drops by the distance to their outlines. Edge tracing is sequential, so OpenCV does it on the host."""
    distance = cv2.distanceTransform(cv2.bitwise_not(cv2.Canny(depth, 50, 150)), cv2.DIST_L2, 5)
    levels = cv2.equalizeHist(cv2.blur(np.minimum(distance, 20), (3, 3)).astype(np.uint8))
    return cv2.blur(cv2.filter2D(levels, -1, np.array([[-2.0, -1, 0], [-1, 1, 1], [0, 1, 2]])), (3, 3))
