"""The MMDetection data set over every label format."""

import os
from collections.abc import Mapping
from typing import Any

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.logging import print_log

from mmdds.datasets.formats import LabelledImage, LabelSet, Source, read_labels
from mmdds.datasets.formats.records import UnknownClasses
from mmdds.errors import InputError


@DATASETS.register_module()
class DetectionDataset(BaseDetDataset):
    """Reads labels where they lie, in any of `mmdds.datasets.formats.READERS`.

    `data_root` is searched for the format's usual layouts. `ann_file` (a file for COCO, otherwise a folder) and
    `data_prefix=dict(img=...)` replace the search. Classes are matched by name to `metainfo["classes"]`, after
    `class_map` has renamed them; `metainfo["category_ids"]` then holds their ids in the files. The other arguments
    are those of `Source` and of MMDetection's data sets.
    """

    def __init__(
        self,
        format: str,
        split: str | None = None,
        include: str | None = None,
        exclude: str | None = None,
        class_map: Mapping[str, str] | None = None,
        skip_unreadable: bool = False,
        ignore_declared_size: bool = False,
        data_prefix: dict | None = None,
        **base: Any,
    ) -> None:
        self.format, self.class_map = format, class_map
        self.selection: dict[str, Any] = dict(
            split=split,
            include=include,
            exclude=exclude,
            skip_unreadable=skip_unreadable,
            ignore_declared_size=ignore_declared_size,
        )
        super().__init__(data_prefix={key: value for key, value in (data_prefix or {}).items() if value}, **base)

    def source(self) -> Source:
        classes = self._metainfo.get("classes")
        names = None if classes is None else [classes] if isinstance(classes, str) else list(map(str, classes))
        images, labels = self.data_prefix.get("img"), self.ann_file or None
        return Source(self.data_root or "", images, labels, class_names=names, **self.selection)

    def read(self) -> LabelSet:
        source = self.source()
        labels = read_labels(self.format, source)
        try:
            return labels.with_classes(source.class_names or list(labels.categories), self.class_map)
        except UnknownClasses as error:
            raise InputError(f"{source.labels or source.root}: {error}") from error

    def load_data_list(self) -> list[dict]:
        labels = self.read()
        if not os.path.exists(labels.images[0].path):
            raise InputError(f"{labels.images[0].path}: no such image")
        for line in labels.note_lines():
            print_log(line, "current")
        self._metainfo.update(classes=tuple(labels.categories), category_ids=tuple(labels.categories.values()))
        indices = {name: index for index, name in enumerate(labels.categories)}
        return [self.describe(image, labels, indices) for image in labels.images]

    def describe(self, image: LabelledImage, labels: LabelSet, indices: Mapping[Any, int]) -> dict:
        instances = [
            dict(bbox=list(box[:4]), bbox_label=indices[box.name], ignore_flag=int(box.ignore), area=box.area)
            for box in labels.class_boxes(image)
        ]
        return dict(img_path=image.path, img_id=image.id, width=image.width, height=image.height, instances=instances)

    def filter_data(self) -> list[dict]:
        rules = {} if self.test_mode else self.filter_cfg or {}
        return [
            info
            for info in self.data_list
            if min(info["width"], info["height"]) >= rules.get("min_size", 0)
            and not (rules.get("filter_empty_gt") and all(box["ignore_flag"] for box in info["instances"]))
        ]
