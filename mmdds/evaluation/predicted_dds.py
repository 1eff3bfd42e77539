"""DDSRN's estimate of DDS for image files."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch

from mmdds.datasets.formats.layout import images_by_stem
from mmdds.datasets.images import read_rgb
from mmdds.ddsrn.feature_loss import check_pair
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.drawing import as_picture, heat_overlay, save_picture, side_by_side
from mmdds.errors import InputError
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


@torch.no_grad()
def predict_dds(
    network: DDSRNNetwork, pairs: dict[str, tuple[str, str]], maps: Path | None
) -> Iterator[tuple[str, float]]:
    """Each pair's name and score. `maps` gets the degraded image beside its degradation and saliency maps."""
    device = next(network.parameters()).device
    for name, images in zip(pairs, ahead(lambda paths: list(map(read_rgb, paths)), pairs.values(), 2), strict=True):
        reference, degraded = (torch.from_numpy(image)[None].to(device) / 255 for image in images)
        try:
            check_pair(degraded, reference, check_range=False)
            if reference[0, 0].numel() > MAX_PIXELS:
                raise InputError(f"larger than DDSRN's limit of {MAX_PIXELS // 10**6} megapixels")
        except InputError as error:
            raise InputError(f"{' and '.join(pairs[name])}: {error}") from error
        score, degradation, logits = network(reference, degraded)
        if maps is not None:
            picture = as_picture(images[1])
            overlays = [heat_overlay(picture, one[0, 0].cpu().numpy()) for one in (degradation, logits.sigmoid())]
            save_picture(side_by_side([picture, *overlays]), maps / f"{name}.maps.jpg")
        yield name, score.item()
