"""KITTI object labels: `type truncated occluded alpha left top right bottom`, then 3D fields that are not read."""

from mmdds.datasets.formats.assemble import Parsed, assemble, paired_jobs
from mmdds.datasets.formats.layout import find_layout, select
from mmdds.datasets.formats.records import Box, LabelSet, Source, numbered
from mmdds.datasets.formats.text import numbers, parse_lines

CLASSES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_SPELLINGS: dict[str, str | None] = {name.lower(): name for name in CLASSES} | {"dontcare": None}


def read_kitti(source: Source) -> LabelSet:
    layout = find_layout(source, ".txt")
    labels = assemble(paired_jobs(layout, select(layout, source)), source, _parse_file)
    found = {box.name for image in labels.images for box in image.boxes if box.name}
    # Labelling tools also export other classes in this format.
    labels.categories = numbered(CLASSES if found <= set(CLASSES) else sorted(found))
    return labels


def _parse_file(path: str) -> Parsed:
    return Parsed(parse_lines(path, _parse_line))


def _parse_line(line: str) -> Box:
    kind, *fields = line.split()
    if len(fields) not in (7, 14, 15):
        raise ValueError(f"expected KITTI's 15 fields, but found {len(fields) + 1}")
    left, top, right, bottom = numbers(fields)[3:7]
    name = _SPELLINGS.get(kind.lower(), kind)
    return Box(left, top, right, bottom, name, ignore=name is None)
