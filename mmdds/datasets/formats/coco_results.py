"""COCO result files: a list of {image_id, category_id, bbox, score}."""

import struct
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from mmdds.datasets.formats.text import numbers
from mmdds.errors import InputError
from mmdds.files import PathLike, read_json, write_json

_PACKED = struct.Struct("7d")


def image_key(image_id: object) -> str:
    """Tools write the same id as 139, 139.0, "139" or "000000000139"."""
    text = str(int(image_id) if isinstance(image_id, float) and image_id.is_integer() else image_id)
    return str(int(text)) if text.isdecimal() else text


def _row(record: object) -> tuple[float, ...]:
    if not isinstance(record, dict):
        raise ValueError("not an object with image_id, category_id, bbox and score")
    if len(record["bbox"]) != 4:
        raise ValueError("bbox must be [x, y, width, height]")
    x, y, width, height, score, category = numbers([*record["bbox"], record["score"], record["category_id"]])
    if not 0 <= score <= 1:
        raise ValueError(f"the score {score:g} is not between 0 and 1")
    if width < 0 or height < 0:
        raise ValueError("the box has a negative width or height")
    return x, y, x + width, y + height, score, category


def read_results(path: PathLike) -> dict[str, np.ndarray]:
    """`image_key` -> [N, 6] of (x1, y1, x2, y2, score, category id)."""
    keys: dict[str, int] = {}
    number_of = cache(lambda image_id: keys.setdefault(image_key(image_id), len(keys)))

    def pack(record: dict) -> bytes | dict:
        """A detection shrinks to its numbers as soon as it is parsed, since its dictionary is ten times as large."""
        try:
            return _PACKED.pack(*_row(record), number_of(record["image_id"]))
        except (KeyError, ValueError, TypeError):
            return record  # a mask, or a fault that is named below

    records = read_json(path, pack)
    if not isinstance(records, list):
        given = "COCO annotations" if isinstance(records, dict) and "annotations" in records else "not a list"
        raise InputError(f"{path}: this is {given}; a COCO result file lists image_id, category_id, bbox and score")
    for index, record in enumerate(records):
        try:
            if not isinstance(record, bytes):
                _row(record)
                raise ValueError(f"the image_id {str(record['image_id'])[:40]} is neither a number nor text")
        except KeyError as error:
            raise InputError(f"{path}: detection {index}: the field {error} is missing") from error
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: detection {index}: {error}") from error
    table = np.array(records, f"S{_PACKED.size}").view(np.float64).reshape(-1, 7)
    images = table[:, 6].astype(int)
    rows = table[:, :6].astype(np.float32)[images.argsort(kind="stable")]
    by_image = np.split(rows, np.bincount(images, minlength=len(keys)).cumsum())
    return {key: found for key, found in zip(keys, by_image, strict=False) if len(found)}


def write_results(path: PathLike, images: Iterable[tuple[object, np.ndarray]], category_ids: Sequence[int]) -> None:
    """Write (image id, [N, 6] detections) pairs, turning labels back into category ids."""
    records = [
        dict(image_id=image_id, category_id=category_ids[int(label)], bbox=[x1, y1, x2 - x1, y2 - y1], score=score)
        for image_id, detections in images
        for x1, y1, x2, y2, score, label in detections.tolist()
    ]
    write_json(path, records)
