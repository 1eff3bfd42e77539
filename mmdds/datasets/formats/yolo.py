"""YOLO text (`class x y w h`, or a polygon) and VRes text (`class x y h w`), both as fractions of the image."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import yaml

from mmdds.datasets.formats.assemble import Parsed, assemble, paired_jobs
from mmdds.datasets.formats.layout import Layout, find_layout, select
from mmdds.datasets.formats.records import Box, LabelSet, Source, numbered
from mmdds.datasets.formats.text import MAX_LABEL_BYTES, numbers, parse_lines
from mmdds.errors import InputError
from mmdds.files import read_text

MAX_CLASSES = 100_000


def read_yolo(source: Source) -> LabelSet:
    return _read(source, height_first=False)


def read_vres(source: Source) -> LabelSet:
    return _read(source, height_first=True)


def _read(source: Source, height_first: bool) -> LabelSet:
    layout = find_layout(source, ".txt")
    names = _find_names(source, layout) or source.class_names
    parse = partial(_parse_file, names=names, height_first=height_first)
    labels = assemble(paired_jobs(layout, select(layout, source)), source, parse, keep_unlabelled=True)
    if not names:
        highest = max((int(box.name or 0) for image in labels.images for box in image.boxes), default=-1)
        names = [str(index) for index in range(highest + 1)]
    labels.categories = numbered(names)
    return labels


def _parse_file(path: str, names: Sequence[str] | None, height_first: bool) -> Parsed:
    def parse_line(line: str) -> Box:
        index, *values = numbers(line.split())
        if index % 1 or not 0 <= index < (len(names) if names else MAX_CLASSES):
            raise ValueError(f"class {index:g} is not an index from 0 to {(len(names) if names else MAX_CLASSES) - 1}")
        if len(values) == 4:
            x, y, width, height = (values[0], values[1], values[3], values[2]) if height_first else values
            corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(values) >= 6 and len(values) % 2 == 0 and not height_first:
            corners = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
        else:
            expected = "class x y h w" if height_first else "class x y w h, or a polygon"
            raise ValueError(f"expected {expected}, but found {len(values) + 1} values")
        if max(values) > 1.5:
            raise ValueError(f"{max(values):g} is not a fraction of the image; coordinates must be from 0 to 1")
        return Box(*corners, names[int(index)] if names else str(int(index)))

    return Parsed(parse_lines(path, parse_line), relative=True)


def _find_names(source: Source, layout: Layout) -> list[str] | None:
    """Class names from the nearest names file, looking from the label files' folder up to the root."""
    folder = Path(next(iter(layout.labels.values()))).absolute().parent
    root = Path(source.root).absolute() if source.root else folder.parent
    for parent in [*(p for p in (folder, *folder.parents) if root in p.parents or p == folder), root]:
        for name in sorted(os.listdir(parent)):
            lowered = name.lower()
            if lowered == "classes.txt" or lowered.endswith((".names", ".labels")):
                return _distinct(_listed_names(parent / name), parent / name)
            if lowered.endswith((".yaml", ".yml")) and (names := _yaml_names(parent / name)):
                return _distinct(names, parent / name)
    return None


def _listed_names(path: Path) -> list[str]:
    """One name to a line, each possibly after its index."""
    lines = [line.strip() for line in read_text(path, MAX_LABEL_BYTES).splitlines() if line.strip()]
    indexed = {int(match[1]): match[2] for line in lines if (match := re.fullmatch(r"(\d+)[\s:,]+(.+)", line))}
    return [indexed[index] for index in range(len(lines))] if sorted(indexed) == list(range(len(lines))) else lines


def _yaml_names(path: Path) -> list[str] | None:
    try:
        # The base loader keeps every scalar as text: "no" and "010" are class names here.
        settings = yaml.load(read_text(path, MAX_LABEL_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict) or "names" not in settings:
        return None
    if "kpt_shape" in settings:
        raise InputError(f"{path}: these are pose labels, whose keypoints would be read as polygons")
    names = settings["names"]
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{path}: names must be a list, or map the indices 0, 1, 2 and so on to names")
    return names


def _distinct(names: list[str], path: Path) -> list[str]:
    if len(set(names)) < len(names):
        raise InputError(f"{path}: the class {next(name for name in names if names.count(name) > 1)!r} is listed twice")
    return names
