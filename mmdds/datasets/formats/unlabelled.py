"""A plain folder of images."""

import os

from mmdds.datasets.formats.assemble import Job, Parsed, assemble
from mmdds.datasets.formats.layout import list_files
from mmdds.datasets.formats.records import LabelSet, Source
from mmdds.datasets.images import IMAGE_SUFFIXES


def read_unlabelled(source: Source) -> LabelSet:
    folder = source.images or source.root or "."
    names = sorted(parent + name for parent, names in list_files(folder, IMAGE_SUFFIXES).items() for name in names)
    return assemble([Job(os.path.join(folder, name), None, Parsed([])) for name in names if source.wants(name)], source)
