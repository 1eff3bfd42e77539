"""One reader for each label format. They serve `mmdds convert`, configs and sweeps alike."""

from collections.abc import Callable

from mmdds.datasets.formats.coco import read_coco, write_coco
from mmdds.datasets.formats.kitti import read_kitti
from mmdds.datasets.formats.records import Box, LabelledImage, LabelSet, Source
from mmdds.datasets.formats.unlabelled import read_unlabelled
from mmdds.datasets.formats.visdrone import read_visdrone
from mmdds.datasets.formats.voc import read_voc
from mmdds.datasets.formats.yolo import read_vres, read_yolo
from mmdds.errors import InputError, check_choice

READERS: dict[str, Callable[[Source], LabelSet]] = {
    "coco": read_coco,
    "voc": read_voc,
    "yolo": read_yolo,
    "vres": read_vres,
    "kitti": read_kitti,
    "visdrone": read_visdrone,
    "images": read_unlabelled,
}


def read_labels(format: str, source: Source) -> LabelSet:
    check_choice("label format", format, READERS)
    labels = READERS[format](source)
    if not labels.images:
        reasons = "".join(f"; {line}" for line in labels.note_lines())
        raise InputError(f"{source.labels or source.images or source.root}: no usable images{reasons}")
    return labels


__all__ = ["READERS", "Box", "LabelSet", "LabelledImage", "Source", "read_labels", "write_coco"]
