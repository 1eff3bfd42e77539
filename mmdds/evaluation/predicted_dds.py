"""DDSRN's estimate of DDS for image files."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mmdds.datasets.formats.layout import images_by_stem
from mmdds.datasets.images import read_header, read_rgb
from mmdds.ddsrn.network import MIN_SIDE, PIXELS_PER_PASS, DDSRNNetwork
from mmdds.drawing import as_picture, heat_overlay, save_picture, side_by_side
from mmdds.errors import InputError
from mmdds.ops.transfer import upload
from mmdds.prefetch import ahead

MAX_PIXELS = 36_000_000


def pair_files(reference: str, degraded: str) -> dict[str, tuple[str, str]]:
    """Two images, or two folders whose images are matched by name, whatever their suffix."""
    if not os.path.isdir(reference):
        return {Path(degraded).stem: (reference, degraded)}
    sides = images_by_stem(reference), images_by_stem(degraded)
    if not sides[0] or (missing := sides[0].keys() - sides[1].keys()):
        raise InputError(
            f"{degraded}: has no copy of {sides[0][min(missing)]}" if sides[0] else f"{reference}: holds no images"
        )
    return {name: (path, sides[1][name]) for name, path in sides[0].items()}


class _Pair(NamedTuple):
    name: str
    images: Tensor  # uint8 [2, 3, H, W]: the reference, then its degraded copy


def _read(name: str, paths: tuple[str, str]) -> _Pair:
    first, second = ((header.width, header.height) for header in map(read_header, paths))
    if first != second:
        raise InputError("{} is {}x{}, but {} is {}x{}".format(paths[0], *first, paths[1], *second))
    if min(first) < MIN_SIDE or math.prod(first) > MAX_PIXELS:
        limits = f"sides from {MIN_SIDE} pixels, and at most {MAX_PIXELS // 10**6} megapixels"
        raise InputError("{}: is {}x{}, but DDSRN takes {}".format(paths[0], *first, limits))
    return _Pair(name, torch.from_numpy(np.stack([read_rgb(path) for path in paths])))


def _batches(pairs: Iterable[_Pair], pixels: int) -> Iterator[list[_Pair]]:
    for shape, same_size in groupby(pairs, lambda pair: pair.images.shape):
        while batch := list(islice(same_size, max(1, pixels // shape[2:].numel()))):
            yield batch


@torch.no_grad()
def predict_dds(
    network: DDSRNNetwork, pairs: dict[str, tuple[str, str]], maps: Path | None
) -> Iterator[tuple[str, float]]:
    """Each pair's name and score. `maps` gets the degraded image beside its degradation and saliency maps."""
    device = next(network.parameters()).device
    loaded = ahead(lambda item: _read(*item), pairs.items(), 2)
    for batch in _batches(loaded, PIXELS_PER_PASS["cuda" if device.type == "cuda" else "cpu"]):
        reference, degraded = upload(torch.stack([pair.images for pair in batch], 1), device) / 255
        scores, degradation, logits = network(reference, degraded)
        both_maps = torch.cat([degradation, logits.sigmoid()], 1)
        for pair, score, heats in zip(batch, scores.tolist(), both_maps, strict=True):
            if maps is not None:
                picture = as_picture(pair.images[1].numpy())
                overlays = [heat_overlay(picture, heat) for heat in heats.cpu().numpy()]
                save_picture(side_by_side([picture, *overlays]), maps / f"{pair.name}.maps.jpg")
            yield pair.name, score
