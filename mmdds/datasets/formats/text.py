"""What the formats with one object to a line share."""

import math
from collections.abc import Callable, Iterable

from mmdds.datasets.formats.records import Box
from mmdds.errors import InputError
from mmdds.files import read_text

MAX_LABEL_BYTES = 16 << 20


def parse_lines(path: str, parse_line: Callable[[str], Box]) -> list[Box]:
    """Parse each line but blank ones and comments. A `ValueError` is reported with its file and line."""
    boxes = []
    for number, line in enumerate(read_text(path, MAX_LABEL_BYTES).splitlines(), 1):
        if (line := line.strip()).strip(",;") and line[0] != "#":
            try:
                boxes.append(parse_line(line))
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from error
    return boxes


def numbers(fields: Iterable[str]) -> list[float]:
    values = []
    for field in fields:
        try:
            value = float(field)
        except (ValueError, TypeError):
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{str(field)[:40]!r} is not a finite number")
        values.append(value)
    return values
