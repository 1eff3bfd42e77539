"""Reading what the metrics need from MMDetection's data samples."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mmdds.datasets.formats.coco import COCO_CATEGORY_IDS
from mmdds.errors import InputError
from mmdds.files import read_json


def predictions(sample: Any) -> Tensor:
    """A data sample, or its dictionary -> its detections [N, 6] on the host."""
    found = sample.get("pred_instances")
    columns = found["bboxes"].float(), found["scores"].float()[:, None], found["labels"].float()[:, None]
    detections = torch.cat(columns, 1).cpu()
    if not detections.isfinite().all():
        raise InputError(f"{sample.get('img_path')}: the model predicts a non-finite (NaN or infinite) box or score")
    return detections


def category_ids(dataset_meta: dict, ann_file: str | None) -> Sequence[int]:
    """The category id of each label."""
    if "category_ids" in dataset_meta:
        return dataset_meta["category_ids"]
    classes = dataset_meta["classes"]
    if ann_file:  # as in CocoDataset, labels follow the file's order
        return [category["id"] for category in read_json(ann_file)["categories"] if category["name"] in classes]
    if len(classes) == len(COCO_CATEGORY_IDS) and classes[0] == "person":
        return COCO_CATEGORY_IDS
    raise InputError("this data set does not state its category ids; give the metric its ann_file")
