"""The MMDetection data set of RGB-thermal pairs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mmdet.registry import DATASETS

from mmdds.datasets.detection import DetectionDataset
from mmdds.datasets.formats import LabelledImage, LabelSet, Source
from mmdds.datasets.images import read_header
from mmdds.datasets.pairs import Mates, check_same_size, find_pair_folders


@DATASETS.register_module()
class PairedDataset(DetectionDataset):
    """`DetectionDataset`, with a `thermal_path` for each image.

    The two folders are found from `data_root` and `split`, or named by `data_prefix=dict(img=..., thermal=...)`.
    `ann_file` is the COCO JSON file, or the folder of label files.
    """

    mate: Mates

    def source(self) -> Source:
        source = super().source()
        if source.images and "thermal" in self.data_prefix:
            visible, thermal = source.images, self.data_prefix["thermal"]
        else:
            visible, thermal = find_pair_folders(source.root, source.split)
        self.mate = Mates(visible, thermal)
        return replace(source, images=visible, split=None)

    def describe(self, image: LabelledImage, labels: LabelSet, indices: Mapping[Any, int]) -> dict:
        thermal = self.mate(image.path)
        check_same_size(image.path, (image.width, image.height), thermal, read_header(thermal)[:2])
        return dict(super().describe(image, labels, indices), thermal_path=thermal)
