"""What every reader takes and returns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mmdds.errors import InputError, first_few

_VOC_TO_COCO = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "diningtable": "dining table",
    "pottedplant": "potted plant",
}


class UnknownClasses(InputError):
    """The labels and the model have no class in common."""


@dataclass(frozen=True)
class Source:
    """Where a data set is, and which part of it is wanted.

    Attributes:
        root: the folder that is searched for the format's usual layouts.
        images, labels: folders (for COCO, `labels` is the JSON file) that replace the search.
        split: only this split: a list in VOC's ImageSets/Main, or a folder of that name.
        include, exclude: regular expressions, searched for in each image's path below its folder.
        class_names: names for YOLO and VRes class indices, where no names file gives them.
        skip_unreadable: leave out missing and unreadable images, and list them, instead of stopping.
        ignore_declared_size: boxes refer to the image's real pixels, whatever size the label file declares.
    """

    root: str = ""
    images: str | None = None
    labels: str | None = None
    split: str | None = None
    include: str | None = None
    exclude: str | None = None
    class_names: Sequence[str] | None = None
    skip_unreadable: bool = False
    ignore_declared_size: bool = False

    def wants(self, name: str) -> bool:
        try:
            included = not self.include or re.search(self.include, name)
            return bool(included) and not (self.exclude and re.search(self.exclude, name))
        except re.error as error:
            raise InputError(f"{error.pattern!r} is not a regular expression: {error}") from error


class Box(NamedTuple):
    """A box in pixels. An `ignore` box is neither object nor background; without a `name`, that is for all classes."""

    x1: float
    y1: float
    x2: float
    y2: float
    name: str | None
    ignore: bool = False
    stated_area: float | None = None

    @property
    def area(self) -> float:
        return (self.x2 - self.x1) * (self.y2 - self.y1) if self.stated_area is None else self.stated_area


class LabelledImage(NamedTuple):
    path: str
    width: int
    height: int
    boxes: list[Box]
    id: int | str = 0


@dataclass
class LabelSet:
    """Images with boxes, class names with their category ids, and for each kind of note the files it is about."""

    images: list[LabelledImage]
    categories: dict[str, int]
    notes: dict[str, list[str]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def note_lines(self) -> list[str]:
        lines = [f"{note}: {len(files)} ({first_few(dict.fromkeys(files))})" for note, files in self.notes.items()]
        return lines + [f"skipped {reason}" for reason in self.skipped]

    def class_boxes(self, image: LabelledImage) -> Iterable[Box]:
        """An image's boxes, with each region that is ignored for all classes repeated for every class."""
        for box in image.boxes:
            yield from [box] if box.name is not None else (box._replace(name=name) for name in self.categories)

    def with_classes(self, classes: Sequence[str], class_map: Mapping[str, str] | None = None) -> "LabelSet":
        """Keep these classes, in this order. Names match in any case, and VOC's spellings match COCO's."""
        wanted = {_spelling(name): name for name in classes} | {name: name for name in classes}
        mapped = {name: (class_map or {}).get(name, name) for name in self.categories}
        renamed = {old: new for old, name in mapped.items() if (new := wanted.get(name) or wanted.get(_spelling(name)))}
        if self.categories and not renamed:
            raise UnknownClasses(
                f"the labels have the classes {first_few(self.categories, 8)}, "
                f"none of which is among {first_few(classes, 8)}"
            )
        notes, images = dict(self.notes), []
        for image in self.images:
            kept = []
            for box in image.boxes:
                if box.name is None or renamed.get(box.name) == box.name:
                    kept.append(box)
                elif box.name in renamed:
                    kept.append(box._replace(name=renamed[box.name]))
                else:
                    notes.setdefault(f"dropped boxes of the unused class {box.name}", []).append(image.path)
            images.append(image._replace(boxes=kept))
        ids = {new: self.categories[old] for old, new in reversed(renamed.items())}
        spare = max(self.categories.values(), default=0) + 1
        categories = {name: ids.get(name, spare + index) for index, name in enumerate(classes)}
        return replace(self, images=images, categories=categories, notes=notes)


def numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names, 1)}


def _spelling(name: str) -> str:
    name = name.casefold().replace("_", " ")
    return _VOC_TO_COCO.get(name, name)
