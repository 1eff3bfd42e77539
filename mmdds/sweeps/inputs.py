"""The images and labels of a sweep."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmdds.corruptions.apply import check_size
from mmdds.datasets.formats import Box, LabelledImage, LabelSet, Source, read_labels
from mmdds.datasets.formats.assemble import Job, Parsed, assemble
from mmdds.datasets.formats.records import UnknownClasses, numbered
from mmdds.datasets.images import read_rgb
from mmdds.datasets.pairs import Window, read_pair
from mmdds.engine.inference import Predictor
from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.ops.channels import from_bgr


@dataclass
class Inputs:
    """`folder` is what image names are relative to. `mate` gives the path of an image's thermal partner."""

    labels: LabelSet
    folder: str
    mate: Callable[[str], str] | None = None
    thermal_window: Window | None = None

    def name(self, image: LabelledImage) -> str:
        return Path(os.path.relpath(image.path, self.folder)).as_posix()

    def read(self, path: str) -> np.ndarray:
        """uint8 RGB [3, H, W], followed by three thermal channels for a pair."""
        if self.mate is None:
            return read_rgb(path)
        return from_bgr(read_pair(path, self.mate(path), self.thermal_window))[0].numpy()

    @property
    def has_labels(self) -> bool:
        return any(not box.ignore for image in self.labels.images for box in image.boxes)


def read_inputs(
    images: PathLike | None,
    ann: PathLike | None,
    format: str | None,
    skip_unreadable: bool,
    classes: list[str] | None = None,
) -> Inputs:
    """A folder of images, with labels in `ann` (COCO JSON, or a folder of VOC XML) or, given a `format`, inside it."""
    if ann is not None and not os.path.exists(ann):
        raise InputError(f"{ann}: no such file or folder")
    source = Source(class_names=classes, skip_unreadable=skip_unreadable)
    if ann is not None:
        format = format or ("voc" if os.path.isdir(ann) else "coco")
        root = os.path.dirname(os.path.abspath(ann)) if os.path.isdir(ann) and images is None else ""
        source = replace(source, root=root, images=None if images is None else str(images), labels=str(ann))
    elif format == "coco":
        raise InputError("COCO labels are given with --ann")
    else:
        source = replace(source, root=str(images))
    labels = read_labels(format or "images", source)
    return Inputs(labels, source.images or (source.root if format is None else common_folder(labels)))


def common_folder(labels: LabelSet) -> str:
    return os.path.commonpath([os.path.abspath(folder) for folder in {os.path.dirname(i.path) for i in labels.images}])


def config_inputs(predictor: Predictor, skip_unreadable: bool) -> Inputs:
    """The test set of the predictor's config."""
    if not hasattr(predictor, "cfg"):
        raise InputError("a callable detector needs images")
    from mmdet.datasets import CocoDataset
    from mmdet.registry import DATASETS
    from mmengine.registry import DefaultScope

    from mmdds.datasets.detection import DetectionDataset

    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(dict(predictor.cfg.test_dataloader.dataset, lazy_init=True))
    source = Source(skip_unreadable=skip_unreadable)
    if isinstance(dataset, DetectionDataset):
        dataset.selection["skip_unreadable"] |= skip_unreadable
        labels = dataset.read()
    elif type(dataset) is CocoDataset:
        labels = read_labels("coco", replace(source, labels=dataset.ann_file, images=dataset.data_prefix["img"]))
        # CocoDataset numbers its classes in the file's order, whatever order the config names them in.
        if set(predictor.classes or []) <= labels.categories.keys():
            predictor.classes = [name for name in labels.categories if name in (predictor.classes or [])]
    else:
        names, infos = dataset.metainfo["classes"], [dataset.get_data_info(index) for index in range(len(dataset))]
        boxes = [
            [
                Box(x1, y1, x2, y2, names[i["bbox_label"]], bool(i["ignore_flag"]))
                for i in info.get("instances", [])
                for x1, y1, x2, y2 in [i["bbox"]]
            ]
            for info in infos
        ]
        labels = assemble(
            [Job(info["img_path"], None, Parsed(own)) for info, own in zip(infos, boxes, strict=True)], source
        )
        labels.categories = numbered(names)
    indices = getattr(dataset, "_indices", None)
    if indices is not None and isinstance(dataset, DetectionDataset | CocoDataset):
        kept = labels.images[indices:] if isinstance(indices, int) and indices < 0 else None
        labels.images = kept or (
            labels.images[:indices] if isinstance(indices, int) else [labels.images[i] for i in indices]
        )
    return Inputs(labels, common_folder(labels), getattr(dataset, "mate", None))


def prepare(
    inputs: Inputs, classes: list[str] | None, limit: int | None, skip_unreadable: bool, check_sizes: bool
) -> None:
    """Name the labels as the detector does, and leave out what cannot or need not be run."""
    labels = inputs.labels
    if limit is not None:
        if limit < 1:
            raise InputError(f"the limit must be at least 1, not {limit}")
        labels.images = labels.images[:limit]
    usable = []
    for image in labels.images:
        try:
            if check_sizes:
                check_size(image.height, image.width)
            usable.append(image)
        except InputError as error:
            if not skip_unreadable:
                raise InputError(f"{image.path}: {error}") from error
            labels.skipped.append(f"{image.path}: {error}")
    labels.images = usable
    if inputs.has_labels and classes is not None:
        try:
            inputs.labels = labels.with_classes(classes)
        except UnknownClasses as error:
            raise InputError(f"{inputs.folder}: {error}, the detector's") from error
