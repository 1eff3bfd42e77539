"""DDS between two COCO result files."""

import torch

from mmdds.datasets.formats.coco_results import image_key, read_results
from mmdds.errors import InputError, first_few
from mmdds.files import PathLike, read_json
from mmdds.ops.dds import dds_parts

FORMAT_VERSION = 1


def score_files(
    reference_file: PathLike,
    degraded_file: PathLike,
    ann_file: PathLike | None,
    score_threshold: float,
    degraded_threshold: float | None,
    iou_threshold: float,
) -> dict:
    """Mean DDS, its parts and each image's DDS, over the images of `ann_file` or else those in either file."""
    reference, degraded = read_results(reference_file), read_results(degraded_file)
    if reference and degraded and reference.keys().isdisjoint(degraded):
        raise InputError(f"{reference_file} and {degraded_file} have no image id in common")
    keys = list(reference | degraded)
    if ann_file is not None:
        annotations = read_json(ann_file)
        if not isinstance(annotations, dict) or "images" not in annotations:
            raise InputError(f"{ann_file}: not COCO annotations: it lists no images")
        listed = [image_key(image["id"]) for image in annotations["images"]]
        if unknown := sorted(set(keys) - set(listed)):
            raise InputError(f"{ann_file}: has no image with the id {first_few(unknown)}")
        keys = listed
    if not keys:
        raise InputError(f"{reference_file} and {degraded_file} hold no detections")
    before, after = ([torch.as_tensor(side.get(key, [])) for key in keys] for side in (reference, degraded))
    try:
        parts = dds_parts(before, after, score_threshold, degraded_threshold, iou_threshold)
    except InputError as error:
        raise InputError(f"{reference_file} and {degraded_file}: {error}") from error
    means = {name: values.double().mean().item() for name, values in parts.items()}
    per_image = dict(zip(keys, parts["dds"].tolist(), strict=True))
    return dict(
        format_version=FORMAT_VERSION, images=len(keys), mean_dds=means.pop("dds"), parts=means, per_image=per_image
    )
