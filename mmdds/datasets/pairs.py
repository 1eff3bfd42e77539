"""Visible images and their thermal mates on disk."""

import os

import numpy as np

from mmdds.datasets.formats.layout import list_files, stem_of
from mmdds.datasets.images import IMAGE_SUFFIXES, decode
from mmdds.errors import InputError

Window = tuple[float, float]
_FOLDER_PATTERNS = ("{split}/{modality}", "{modality}/images/{split}", "{modality}/{split}", "{modality}")
_FOLDER_NAMES = [("visible", "thermal"), ("visible", "infrared"), ("rgb", "thermal"), ("rgb", "ir")]


def find_pair_folders(root: str, split: str | None) -> tuple[str, str]:
    """The visible and thermal folders of a split, in any of the published layouts."""
    for pattern in _FOLDER_PATTERNS:
        for names in _FOLDER_NAMES:
            visible, thermal = (
                os.path.normpath(os.path.join(root, pattern.format(split=split or ".", modality=name)))
                for name in names
            )
            if os.path.isdir(visible) and os.path.isdir(thermal):
                return visible, thermal
    raise InputError(
        f"{root}: has no visible and thermal (or infrared) folders" + f" for the split {split}" * bool(split)
    )


class Mates:
    """Maps a visible image's path to that of the thermal image of the same name, whatever its suffix."""

    def __init__(self, visible_folder: str, thermal_folder: str) -> None:
        self.visible_folder, self.thermal_folder = visible_folder, thermal_folder
        self.names: dict[str, list[str]] = {}
        for parent, names in list_files(thermal_folder, IMAGE_SUFFIXES).items():
            for name in names:
                self.names.setdefault(stem_of(parent + name), []).append(parent + name)

    def __call__(self, visible: str) -> str:
        name = os.path.relpath(visible, self.visible_folder)
        found = self.names.get(stem_of(name), [])
        if name not in found and len(found) != 1:
            fault = (
                f"is one of {' and '.join(found)}" if found else f"{os.path.join(self.thermal_folder, name)} is missing"
            )
            raise InputError(f"{visible}: its thermal mate {fault}")
        return os.path.join(self.thermal_folder, name if name in found else found[0])


def check_same_size(visible: str, visible_size: tuple[int, ...], thermal: str, thermal_size: tuple[int, ...]) -> None:
    if visible_size != thermal_size:
        raise InputError(
            "{} is {}x{}, but its thermal mate {} is {}x{}".format(visible, *visible_size, thermal, *thermal_size)
        )


def read_pair(visible: str, thermal: str, window: Window | None = None) -> np.ndarray:
    """uint8 [H, W, 6]: both images in BGR. `window` gives the raw thermal values that become 0 and 255."""
    colour, heat = decode(visible), decode(thermal, any_depth=True)
    check_same_size(visible, colour.shape[1::-1], thermal, heat.shape[1::-1])
    if window is not None:
        low, high = window
        if not low < high or heat.max() < low or heat.min() > high:
            raise InputError(
                f"{thermal}: its values, {heat.min()} to {heat.max()}, are not within thermal_window={window}"
            )
        heat = ((heat.astype(np.float32) - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8)
    elif heat.dtype != np.uint8:
        raise InputError(
            f"{thermal}: has {heat.dtype} values from {heat.min()} to {heat.max()}; "
            "give LoadImagePairFromFile a thermal_window=(low, high), or pass --thermal-window LOW HIGH"
        )
    return np.concatenate([colour, heat], 2)
