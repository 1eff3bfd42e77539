"""VisDrone-DET: `left,top,width,height,score,category,truncation,occlusion`."""

import re

from mmdds.datasets.formats.assemble import Parsed, assemble, paired_jobs
from mmdds.datasets.formats.layout import find_layout, select
from mmdds.datasets.formats.records import Box, LabelSet, Source, numbered
from mmdds.datasets.formats.text import numbers, parse_lines

CLASSES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_NAMES = (None, *CLASSES, None)  # 0 is "ignored region" and 11 is "others"


def read_visdrone(source: Source) -> LabelSet:
    layout = find_layout(source, ".txt")
    labels = assemble(paired_jobs(layout, select(layout, source)), source, _parse_file)
    labels.categories = numbered(CLASSES)
    return labels


def _parse_file(path: str) -> Parsed:
    return Parsed(parse_lines(path, _parse_line))


def _parse_line(line: str) -> Box:
    fields = re.split(r"\s*[,;]\s*|\s+", line.replace('"', "").rstrip(",; \t"))
    if not 6 <= len(fields) <= 8:
        raise ValueError(f"expected VisDrone's 8 comma-separated fields, but found {len(fields)}")
    left, top, width, height, score, category = numbers(fields)[:6]
    if category not in range(len(_NAMES)):
        raise ValueError(f"category {category:g} is not one of VisDrone's, 0 to 11")
    name = _NAMES[int(category)] if score else None
    return Box(left, top, left + width, top + height, name, ignore=name is None)
