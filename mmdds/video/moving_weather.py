"""Fog, rain and snow that are coherent in time: the corruptions' own layers, moved from frame to frame."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mmdds.corruptions import Cell, weather
from mmdds.corruptions.apply import check_size
from mmdds.corruptions.plasma import plasma
from mmdds.corruptions.randomness import Randomness
from mmdds.errors import check_choice
from mmdds.ops.transfer import upload

# For each of two layers, how far it moves across and down in a second, in frame heights. Two speeds give depth.
VELOCITIES = {
    "fog": ((0.05, 0.01), (-0.025, 0.015)),
    "rain": ((0.22, 1.27), (0.14, 0.79)),
    "snow": ((0.09, 0.31), (-0.03, 0.17)),
}


class MovingWeather:
    """A frame's weather depends only on the seed, the frame size and the frame's time."""

    def __init__(self, name: str, severity: int, height: int, width: int, seed: int, device: torch.device) -> None:
        check_choice("weather", name, VELOCITIES)
        check_size(height, width)
        self.name, self.level = name, Cell(name, severity).checked().severity - 1
        self.velocities = np.array(VELOCITIES[name]) * height
        random = Randomness(lambda: [f"{seed}/{name}/{layer}" for layer in range(2)], device)
        along_motion = np.degrees(np.arctan2(-self.velocities[:, 1], -self.velocities[:, 0]))
        if name == "fog":
            self.layers = plasma(1 << (max(height, width) - 1).bit_length(), weather.FOG_DECAY[self.level], random)
        else:
            make = weather.rain_layer if name == "rain" else weather.snow_layer
            self.layers = make(height, width, self.level, random, along_motion)[:, 0]

    def __call__(self, frames: Tensor, times: Sequence[float]) -> Tensor:
        """uint8 RGB [B, 3, H, W] at these times in seconds -> the same."""
        first, second = (self._moved(layer, frames, times) for layer in range(2))
        if self.name == "fog":
            # Blending narrows the range of the clouds; this restores it. A fixed white level avoids flicker.
            clouds = ((first + second - 1) / math.sqrt(2) + 0.5).clamp_(0, 1)
            pixels = weather.blend_fog(frames, clouds, 255.0, self.level)
        elif self.name == "rain":
            pixels = weather.blend_rain(frames, torch.maximum(first, second * 0.5), self.level)
        else:
            pixels = weather.blend_snow(frames, first + second, self.level)
        return pixels.clamp_(0, 255).short().to(torch.uint8)

    def _moved(self, layer: int, frames: Tensor, times: Sequence[float]) -> Tensor:
        field = self.layers[layer]
        shifts = upload(
            np.outer(np.array(times, float), self.velocities[layer]).round().astype(np.int64), frames.device
        )
        rows = (torch.arange(frames.shape[2], device=frames.device) - shifts[:, 1:]) % field.shape[0]
        columns = (torch.arange(frames.shape[3], device=frames.device) - shifts[:, :1]) % field.shape[1]
        return field[rows].gather(2, columns[:, None].expand(-1, frames.shape[2], -1))[:, None]
