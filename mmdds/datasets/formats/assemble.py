"""Turning parsed label files into a label set whose boxes refer to the pixels that the loader delivers."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from mmdds.collector import collector_paused
from mmdds.datasets.formats.layout import Layout
from mmdds.datasets.formats.records import Box, LabelledImage, LabelSet, Source
from mmdds.datasets.images import ImageHeader, read_header
from mmdds.errors import InputError

_FILES_PER_TASK = 2000


class Parsed(NamedTuple):
    """One image's labels: in pixels of `declared` (width, height) if given, or as fractions if `relative`."""

    boxes: list[Box]
    declared: tuple[float, float] | None = None
    relative: bool = False
    clip: bool = True


class Job(NamedTuple):
    """An image, the file with its labels, and those labels if they are parsed already."""

    image: str | None
    label_file: str | None
    parsed: Parsed | None = None
    id: int | str | None = None


def paired_jobs(layout: Layout, keys: Sequence[str]) -> list[Job]:
    return [Job(layout.images.get(key), layout.labels.get(key)) for key in keys]


def assemble(
    jobs: Sequence[Job], source: Source, parse: Callable[[str], Parsed] | None = None, keep_unlabelled: bool = False
) -> LabelSet:
    """Parse the labels, read the image headers, and fit one to the other. Categories are left to the caller."""
    work = partial(_assemble_part, source=source, parse=parse, keep_unlabelled=keep_unlabelled)
    tasks = [jobs[start : start + _FILES_PER_TASK] for start in range(0, len(jobs), _FILES_PER_TASK)]
    labels = LabelSet([], {})
    with collector_paused():
        for images, notes, skipped in _map(work, tasks):
            for path, width, height, boxes, image_id in images:
                image_id = len(labels.images) + 1 if image_id is None else image_id
                labels.images.append(LabelledImage(path, width, height, list(map(Box._make, boxes)), image_id))
            for note, file in notes:
                labels.notes.setdefault(note, []).append(file)
            labels.skipped += skipped
    return labels


def _map(work: Callable[[Any], Any], tasks: list) -> Iterator:
    # Only a fork starts quickly enough, and needs no guard in the user's script.
    if len(tasks) < 3 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield from map(work, tasks)
        return
    pool = ProcessPoolExecutor(min(len(tasks), len(os.sched_getaffinity(0)), 16), multiprocessing.get_context("fork"))
    try:
        yield from pool.map(work, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def _assemble_part(
    jobs: Sequence[Job], source: Source, parse: Callable[[str], Parsed] | None, keep_unlabelled: bool
) -> tuple[list[tuple], list[tuple[str, str]], list[str]]:
    images, skipped = [], []
    notes: list[tuple[str, str]] = []
    for image, label_file, parsed, image_id in jobs:
        if parsed is None and label_file is None:
            notes.append(
                (f"images without a label file, {'kept as background' if keep_unlabelled else 'dropped'}", f"{image}")
            )
            if not keep_unlabelled:
                continue
        parsed = parsed or (parse(label_file) if parse and label_file else Parsed([]))
        try:
            if image is None:
                raise InputError(f"{label_file}: its image is missing")
            header = read_header(image)
        except InputError as error:
            if not source.skip_unreadable:
                raise
            skipped.append(str(error))
            continue
        if source.ignore_declared_size:
            parsed = parsed._replace(declared=None)
        boxes = fit(parsed, header, image, label_file or image, notes)
        images.append((image, header.width, header.height, list(map(tuple, boxes)), image_id))  # tuples pickle faster
    return images, notes, skipped


def fit(parsed: Parsed, header: ImageHeader, image: str, label_file: str, notes: list[tuple[str, str]]) -> list[Box]:
    """The boxes in upright pixels. Those without area inside the image are dropped and noted."""
    width, height, orientation = header
    boxes, (across, down) = parsed.boxes, (width, height) if parsed.relative else (1.0, 1.0)
    if parsed.declared and all(parsed.declared) and parsed.declared != (width, height):
        declared_width, declared_height = parsed.declared
        if orientation >= 5 and (declared_width > declared_height) != (width > height):
            boxes = [_upright(box, declared_width, declared_height, orientation) for box in boxes]
            declared_width, declared_height = declared_height, declared_width
            notes.append(("images whose boxes were turned with their EXIF orientation", image))
        across, down = width / declared_width, height / declared_height
        if abs(across / down - 1) > 0.02:
            raise InputError(
                f"{label_file} declares {declared_width:g}x{declared_height:g}, but {image} is {width}x{height}. "
                "If the boxes are right for the image as it is, pass --ignore-declared-size (ignore_declared_size=True)"
            )
        if (across, down) != (1, 1):
            notes.append(("images whose boxes were scaled from the size that their labels declare", image))
    fitted = []
    for x1, y1, x2, y2, name, ignore, area in boxes:
        left, top = max(x1 * across, 0.0), max(y1 * down, 0.0)
        right, bottom = min(x2 * across, width), min(y2 * down, height)
        if right > left and bottom > top:
            corners = (left, top, right, bottom) if parsed.clip else (x1 * across, y1 * down, x2 * across, y2 * down)
            fitted.append(Box(*corners, name, ignore, area and area * across * down))
        else:
            fault = (
                "inverted" if x2 < x1 or y2 < y1 else "without area" if x2 == x1 or y2 == y1 else "outside the image"
            )
            notes.append((f"dropped boxes, {fault}", label_file))
    return fitted


def _upright(box: Box, width: float, height: float, orientation: int) -> Box:
    """Move a box from stored pixels of this size to upright ones, for the orientations that swap the axes."""
    x1, x2 = (height - box.y2, height - box.y1) if orientation in (6, 7) else (box.y1, box.y2)
    y1, y2 = (width - box.x2, width - box.x1) if orientation in (7, 8) else (box.x1, box.x2)
    return box._replace(x1=x1, y1=y1, x2=x2, y2=y2)
