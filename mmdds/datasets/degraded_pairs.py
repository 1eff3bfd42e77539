"""Clean and corrupted versions of images, for training DDSRN and restorers."""

import json
import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.registry import DATASETS
from mmengine.registry import FUNCTIONS
from torch.utils.data import Dataset

from mmdds.corruptions import ALL, SEVERITIES, Cell, expand_names
from mmdds.datasets.formats import Source, read_labels
from mmdds.datasets.images import read_rgb
from mmdds.datasets.label_file import read_label_file
from mmdds.ddsrn.network import MIN_SIDE
from mmdds.ddsrn.pairs import Recipe, probe, probes_agree
from mmdds.errors import InputError, check_choice
from mmdds.files import file_digest
from mmdds.ops.detections import pad_detections
from mmdds.prefetch import ahead

PAPER_CORRUPTIONS = (*ALL[:19], "super_resolution")


@DATASETS.register_module()
class DegradedPairDataset(Dataset):
    """Items have `clean`, `corrupted` (uint8 RGB) and their `recipe`; with a label file, also `detections` and `dds`.

    Args:
        data_root, ann_file: a folder of images, or a COCO JSON file below it that lists them.
        part, val_fraction: "train" or "val" takes that part of a split by image name; None takes every image.
        crop: the largest window (width, height); None for whole images.
        pairs_per_image: an epoch's length.
        fixed: every epoch has the same pairs, as validation needs. Otherwise they are drawn anew.
        label_file: take the pairs and their labels from this file, which `mmdds label-pairs` makes, with
            `stored_per_image` pairs for each image (`pairs_per_image` if `fixed`).
    """

    def __init__(
        self,
        data_root: str,
        ann_file: str | None = None,
        part: str | None = None,
        val_fraction: float = 0.2,
        crop: Sequence[int] | None = (416, 416),
        corruptions: str | Sequence[str] = PAPER_CORRUPTIONS,
        severities: Sequence[int] = SEVERITIES,
        pairs_per_image: int = 1,
        fixed: bool = False,
        seed: int = 0,
        label_file: str | None = None,
        stored_per_image: int = 100,
    ) -> None:
        check_choice("part", part, (None, "train", "val"))
        if (crop and min(crop) < MIN_SIDE) or min(pairs_per_image, stored_per_image) < 1:
            raise InputError(f"a crop needs sides from {MIN_SIDE}, and each image at least one pair")
        source = Source(data_root, labels=ann_file and os.path.join(data_root, ann_file))
        images = read_labels("coco" if ann_file else "images", source).images
        names = {os.path.relpath(image.path, data_root): image for image in images if min(image[1:3]) >= MIN_SIDE}
        shuffled = sorted(names, key=lambda name: zlib.crc32(os.fsencode(name)))
        held_out = set(shuffled[: max(1, round(val_fraction * len(names)))])
        self.names = [name for name in names if part is None or (name in held_out) == (part == "val")]
        if not self.names:
            raise InputError(f"{data_root}: has too few images of at least {MIN_SIDE} pixels for the {part} part")
        self.images = [names[name] for name in self.names]
        self.cells = [Cell(name, level).checked() for name in expand_names(corruptions) for level in severities]
        self.crop, self.pairs_per_image, self.fixed, self.seed = crop, pairs_per_image, fixed, seed
        self.label_file, self.stored_per_image = label_file, pairs_per_image if fixed else stored_per_image
        self.records = self._read_records(label_file) if label_file else []

    def header(self) -> dict:
        """What a label file's pairs depend on."""
        digests = ahead(lambda image: file_digest(image.path), self.images, 8)
        settings = dict(crop=self.crop, cells=self.cells, seed=self.seed, pairs_per_image=self.stored_per_image)
        return json.loads(json.dumps(dict(images=dict(zip(self.names, digests, strict=True)), settings=settings)))

    def _read_records(self, path: str) -> list[bytes]:
        stored, records, complete = read_label_file(path)
        if not complete:
            raise InputError(f"{path}: is not finished; run `mmdds label-pairs` again to continue")
        current = self.header()
        if list(stored["images"].items()) != list(current["images"].items()):
            name = min(
                name for name, _ in stored["images"].items() ^ current["images"].items() or [("their order", "")]
            )
            raise InputError(f"{path}: was made from other images ({name} differs), so its pairs cannot be made again")
        if changed := [key for key in ("crop", "cells") if stored["settings"][key] != current["settings"][key]]:
            raise InputError(f"{path}: was made with other {changed[0]} than the config's")
        return records

    def __len__(self) -> int:
        return len(self.records) if self.fixed and self.records else len(self.images) * self.pairs_per_image

    def __getitem__(self, index: int) -> dict[str, Any]:
        number = index % len(self.images)
        if not self.records:
            seed = (
                np.random.SeedSequence([self.seed, index]).generate_state(1)[0]
                if self.fixed
                else np.random.randint(2**31)
            )
            return self._render(Recipe.draw(number, self.images[number][1:3], self.crop, self.cells, int(seed)))
        if not self.fixed:
            index = number + len(self.images) * np.random.randint(len(self.records) // len(self.images))
        record = json.loads(self.records[index])
        item = self._render(Recipe(*record["recipe"]))
        if not probes_agree(probe(item["corrupted"]), record["probe"]):
            raise InputError(
                f"{self.label_file}: pair {index} ({item['recipe'].corruption} on {self.names[number]}) comes out "
                "with other pixels here than where it was labelled; make the file again"
            )
        return dict(item, detections=torch.tensor(record["detections"]).view(-1, 6), dds=torch.tensor(record["dds"]))

    def _render(self, recipe: Recipe) -> dict[str, Any]:
        clean, corrupted = recipe.render(torch.from_numpy(read_rgb(self.images[recipe.image].path)))
        return dict(clean=clean, corrupted=corrupted, recipe=recipe)


@FUNCTIONS.register_module()
def collate_by_size(items: Sequence[dict]) -> dict:
    """Stack the items of each size, so that nothing is padded. `order` gives each one's place in the batch."""
    places: dict[torch.Size, list[int]] = {}
    for place, item in enumerate(items):
        places.setdefault(item["clean"].shape, []).append(place)
    groups = []
    for order in places.values():
        members = [items[place] for place in order]
        group: dict[str, Any] = {
            key: torch.stack([m[key] for m in members]) for key in ("clean", "corrupted", "dds") if key in members[0]
        }
        if "dds" in group:
            group["detections"] = pad_detections([member["detections"] for member in members])
        groups.append(dict(group, recipes=[member["recipe"] for member in members], order=order))
    return dict(groups=groups)
