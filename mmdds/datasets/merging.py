"""Joining label sets."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mmdds.datasets.formats import READERS, LabelSet, Source, read_labels
from mmdds.datasets.formats.records import UnknownClasses, numbered
from mmdds.errors import InputError

# Classes, and the renamings that matching in any case does not cover.
PRESETS: dict[str, tuple[Sequence[str] | None, dict[str, str]]] = {
    "kitti-visdrone": (
        ("pedestrian", "person", "bicycle", "car", "van", "truck"),
        {"Person_sitting": "person", "Cyclist": "bicycle", "people": "person"},
    )
}


class Part(NamedTuple):
    format: str
    path: str
    labels: LabelSet


def read_source(text: str) -> Part:
    format, _, path = text.partition(":")
    if format not in READERS:
        if not text.lower().endswith(".json"):
            raise InputError(f"{text}: a source is FORMAT:DIR, such as kitti:data/kitti, or a COCO JSON file")
        format, path = "coco", text
    return Part(format, path, read_labels(format, Source(os.path.expanduser(path))))


def split_sources(train: Sequence[Part], val: Sequence[Part], fraction: float, seed: int) -> dict[str, list[Part]]:
    """Hold out `fraction` of each training source whose format has no validation set.

    The choice depends on the seed and the file names, not on where the files lie or the order of the sources.
    """
    if not 0 <= fraction < 1:
        raise InputError(f"the validation fraction must be at least 0 and below 1, not {fraction}")
    splits: dict[str, list[Part]] = {"train": [], "val": list(val)}
    for part in train:
        images = part.labels.images
        shuffled = sorted(
            images, key=lambda i: hashlib.sha256(os.fsencode(f"{seed}/{os.path.basename(i.path)}")).digest()
        )
        count = 0 if any(other.format == part.format for other in val) else round(fraction * len(images))
        held_out = {image.path for image in shuffled[:count]}
        kept, moved = ([image for image in images if (image.path in held_out) == side] for side in (False, True))
        splits["train"].append(part._replace(labels=replace(part.labels, images=kept)))
        splits["val"].append(part._replace(labels=LabelSet(moved, part.labels.categories)))
    return splits


def merge(
    splits: Mapping[str, Sequence[Part]], classes: Sequence[str] | None, class_map: Mapping[str, str]
) -> dict[str, LabelSet]:
    """One set for each split that has images, all with the same category ids."""
    if classes is None:
        names = [
            class_map.get(name, name) for parts in splits.values() for part in parts for name in part.labels.categories
        ]
        spellings: dict[str, str] = {}
        for name in names:
            spellings.setdefault(name.casefold(), name)
        classes = list(spellings.values())
    merged, seen = {}, set()
    for split, parts in splits.items():
        joined = LabelSet([], numbered(classes))
        for part in parts:
            try:
                labels = part.labels.with_classes(classes, class_map)
            except UnknownClasses as error:
                raise InputError(f"{part.path}: {error}") from error
            for image in labels.images:
                if (path := os.path.abspath(image.path)) in seen:
                    raise InputError(f"{image.path}: is in more than one source")
                seen.add(path)
                joined.images.append(image._replace(id=len(joined.images) + 1))
            for note, files in labels.notes.items():
                joined.notes.setdefault(note, []).extend(files)
        if joined.images:
            merged[split] = joined
    return merged
