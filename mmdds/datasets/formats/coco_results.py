"""COCO result files: a list of {image_id, category_id, bbox, score}."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from mmdds.datasets.formats.text import numbers
from mmdds.errors import InputError
from mmdds.files import PathLike, read_json, write_json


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
    rows: dict[str, array] = defaultdict(lambda: array("f"))
    key_of, taken = cache(image_key), object()

    def take(record: dict) -> object:
        """Keep a detection as 24 bytes as soon as it is parsed, since its dictionary takes twenty times that."""
        try:
            row = _row(record)
            rows[key_of(record["image_id"])].extend(row)
        except (KeyError, ValueError, TypeError):
            return record  # a mask, or a fault that is named below
        return taken

    records = read_json(path, take)
    if not isinstance(records, list):
        given = "COCO annotations" if isinstance(records, dict) and "annotations" in records else "not a list"
        raise InputError(f"{path}: this is {given}; a COCO result file lists image_id, category_id, bbox and score")
    for index, record in enumerate(records):
        try:
            if record is not taken:
                _row(record)
                raise ValueError(f"the image_id {str(record['image_id'])[:40]} is neither a number nor text")
        except KeyError as error:
            raise InputError(f"{path}: detection {index}: the field {error} is missing") from error
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: detection {index}: {error}") from error
    return {key: np.frombuffer(values, np.float32).reshape(-1, 6) for key, values in rows.items()}


def write_results(path: PathLike, images: Iterable[tuple[object, np.ndarray]], category_ids: Sequence[int]) -> None:
    """Write (image id, [N, 6] detections) pairs, turning labels back into category ids."""
    records = [
        dict(image_id=image_id, category_id=category_ids[int(label)], bbox=[x1, y1, x2 - x1, y2 - y1], score=score)
        for image_id, detections in images
        for x1, y1, x2, y2, score, label in detections.tolist()
    ]
    write_json(path, records)
