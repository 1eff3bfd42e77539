"""YOLO text (`class x y w h`, or a polygon) and VRes text (`class x y h w`), both as fractions of the image."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import yaml

from mmdds.datasets.formats.assemble import Parsed, assemble, paired_jobs
from mmdds.datasets.formats.layout import find_layout, is_inside_a_data_set, select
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
    jobs = paired_jobs(layout, select(layout, source))
    folders = {os.path.dirname(job.label_file) for job in jobs if job.label_file}
    if jobs and not folders:
        raise InputError(f"{os.path.dirname(jobs[0].image or '')}: none of these images has a label file")
    stated = _agreed(
        {path: names for folder in sorted(folders) for path, names in _nearest_names(folder, source.root).items()}
    )
    names = stated or source.class_names
    labels = assemble(jobs, source, partial(_parse_file, names=names, height_first=height_first), keep_unlabelled=True)
    if names and not stated:
        labels.notes["label folders without a names file, read in the order of the model's classes"] = sorted(folders)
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


def _nearest_names(label_folder: str, root: str) -> dict[Path, list[str]]:
    """The names files nearest to a label folder, looking up to the root and out of folders such as labels/ and val/."""
    folder, top = Path(os.path.abspath(label_folder)), Path(os.path.abspath(root or label_folder))
    while True:
        found = {}
        for name in sorted(os.listdir(folder)):
            path, lowered = folder / name, name.lower()
            if lowered == "classes.txt" or lowered.endswith((".names", ".labels")):
                found[path] = _distinct(_listed_names(path), path)
            elif lowered.endswith((".yaml", ".yml")) and (names := _yaml_names(path)):
                found[path] = _distinct(names, path)
        if found or not (top in folder.parents or is_inside_a_data_set(folder.name)):
            return {path: names for path, names in found.items() if path.name == "data.yaml"} or found
        folder = folder.parent


def _agreed(files: dict[Path, list[str]]) -> list[str] | None:
    """The longest list of names. The others must be its beginning, as labelImg leaves them when classes are added."""
    longest = max(files, key=lambda path: len(files[path]), default=None)
    for path, names in files.items():
        if longest and names != files[longest][: len(names)]:
            raise InputError(f"{longest} and {path} name the classes differently")
    return files[longest] if longest else None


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
