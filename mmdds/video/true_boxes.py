"""A clip's true boxes, from a CSV file with the columns frame, x, y, w, h."""

import csv

import numpy as np

from mmdds.datasets.formats.text import numbers
from mmdds.errors import InputError
from mmdds.files import PathLike, read_text

_COLUMNS = ("frame", "x", "y", "w", "h")
_MAX_BYTES = 256 << 20


def read_true_boxes(path: PathLike, one_based: bool = False) -> dict[int, np.ndarray]:
    """Frame index (from 0) -> corners [N, 4]. x and y give the top-left corner; `one_based` is MATLAB's convention."""
    lines = [
        (number, line) for number, line in enumerate(read_text(path, _MAX_BYTES).splitlines(), 1) if line.strip(" \t,;")
    ]
    delimiter = max(",;\t", key=lines[0][1].count) if lines else ","
    rows = zip(
        (number for number, _ in lines), csv.reader((line for _, line in lines), delimiter=delimiter), strict=False
    )
    header = [name.strip().lower() for name in next(rows, (0, []))[1]]
    if any(header.count(name) != 1 for name in _COLUMNS):
        raise InputError(f"{path}: the first line must name the columns {', '.join(_COLUMNS)}, each once")
    boxes: dict[int, list] = {}
    for number, fields in rows:
        try:
            if len(fields) < len(header) or any(fields[len(header) :]):
                raise ValueError(f"expected {len(header)} fields, but found {len(fields)}")
            frame, x, y, width, height = numbers(fields[header.index(name)] for name in _COLUMNS)
            if frame % 1 or frame < 0 or width <= 0 or height <= 0:
                raise ValueError("the frame must be a whole number from 0, and w and h must be above 0")
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from error
        boxes.setdefault(int(frame), []).append(np.array([x, y, x + width, y + height]) - one_based)
    return {frame: np.array(corners, np.float32) for frame, corners in boxes.items()}
