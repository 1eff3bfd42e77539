"""COCO JSON annotations, read and written. Boxes are not clipped, so that scores equal those of pycocotools."""

import os
from pathlib import Path
from typing import Any

from mmdds.collector import collector_paused
from mmdds.datasets.formats.assemble import Job, Parsed, assemble
from mmdds.datasets.formats.records import Box, LabelSet, Source
from mmdds.datasets.formats.text import numbers
from mmdds.errors import InputError
from mmdds.files import PathLike, read_json, write_json

FORMAT_VERSION = 1
COCO_CATEGORY_IDS = tuple(sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}))


@collector_paused()
def read_coco(source: Source) -> LabelSet:
    path = source.labels or source.root
    if source.split is not None:
        raise InputError(f"{path}: a COCO file has no splits; name the split's own file")
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("images"), list):
        given = (
            "a list, such as a file of predictions" if isinstance(content, list) else "JSON without a list of images"
        )
        raise InputError(f"{path}: this is {given}; COCO annotations have images, annotations and categories")
    place = "categories"
    try:
        names = {int(category["id"]): str(category["name"]).strip() for category in content.get("categories", [])}
        boxes: dict[Any, list[Box]] = {}
        for index, image in enumerate(content["images"]):
            place = f"images[{index}]"
            if (image_id := _identifier(image["id"])) in boxes:
                raise ValueError(f"the id {image_id} is used twice")
            boxes[image_id] = []
        for index, annotation in enumerate(content.get("annotations") or []):
            place = f"annotations[{index}]"
            if (image_id := _identifier(annotation["image_id"])) not in boxes:
                raise ValueError(f"no image has the id {image_id}")
            boxes[image_id].append(_parse_annotation(annotation, names))
        place, folder = "images", source.images or _image_folder(content, path, source)
        jobs = [
            Job(os.path.join(folder, name), path, Parsed(boxes[image_id], _declared_size(image), clip=False), image_id)
            for image, image_id in zip(content["images"], boxes, strict=True)
            if source.wants(name := image["file_name"].replace("\\", "/"))
        ]
    except KeyError as error:
        raise InputError(f"{path}: {place}: the field {error} is missing") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {place}: {error}") from error
    labels = assemble(jobs, source)
    # Roboflow lists an unused parent category under a name that a real one may share; the later id wins.
    labels.categories = {name: category_id for category_id, name in names.items()}
    return labels


def _identifier(value: Any) -> int | str:
    return value if isinstance(value, str) and not value.isdecimal() else int(value)


def _declared_size(image: dict) -> tuple[float, float]:
    return float(image.get("width") or 0), float(image.get("height") or 0)


def _image_folder(content: dict, path: str, source: Source) -> str:
    info = content.get("info")
    if isinstance(info, dict) and "image_root" in info:
        return os.path.normpath(os.path.join(os.path.dirname(os.path.realpath(path)), info["image_root"]))
    return source.root if source.labels and source.root else os.path.dirname(path)


def _parse_annotation(annotation: dict, names: dict[int, str]) -> Box:
    if len(annotation["bbox"]) != 4:
        raise ValueError("bbox must be [x, y, width, height]")
    if (category := int(annotation["category_id"])) not in names:
        raise ValueError(f"no category has the id {category}")
    x, y, width, height = numbers(annotation["bbox"])
    ignore = any(int(annotation.get(flag) or 0) for flag in ("iscrowd", "ignore", "uncertain"))
    return Box(x, y, x + width, y + height, names[category], ignore, float(annotation.get("area") or 0) or None)


@collector_paused()
def write_coco(labels: LabelSet, path: PathLike, image_root: PathLike | None = None) -> Path:
    """Write the set, with ignored boxes as crowds. Returns the folder that the file names are relative to."""
    folders = {folder: os.path.abspath(folder) for folder in {os.path.dirname(image.path) for image in labels.images}}
    root = os.path.abspath(image_root or os.path.commonpath(list(folders.values())))
    prefixes = {folder: f"{os.path.relpath(full, root)}/".removeprefix("./") for folder, full in folders.items()}
    images = []
    annotations: list[dict] = []
    for image in labels.images:
        folder, name = os.path.split(image.path)
        images.append(dict(id=image.id, file_name=prefixes[folder] + name, width=image.width, height=image.height))
        for box in labels.class_boxes(image):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image.id,
                    "category_id": labels.categories[box.name or ""],
                    "bbox": [_short(box.x1), _short(box.y1), _short(box.x2 - box.x1), _short(box.y2 - box.y1)],
                    "area": _short(box.area),
                    "iscrowd": int(box.ignore),
                }
            )
    relative_root = os.path.relpath(os.path.realpath(root), os.path.dirname(os.path.realpath(path)))
    categories = [dict(id=category_id, name=name) for name, category_id in labels.categories.items()]
    info = dict(format_version=FORMAT_VERSION, image_root=relative_root)
    write_json(path, dict(info=info, images=images, annotations=annotations, categories=categories))
    return Path(root)


def _short(value: float) -> float:
    return round(value * 1e4) / 1e4
