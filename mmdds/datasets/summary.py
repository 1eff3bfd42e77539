"""Showing a user what was read."""

from collections import Counter
from pathlib import Path

from mmdds.datasets.formats import LabelSet
from mmdds.datasets.images import read_rgb

_PREVIEWS = 8


def describe(labels: LabelSet) -> list[str]:
    boxes = [box for image in labels.images for box in image.boxes]
    counts = Counter(box.name for box in boxes if not box.ignore)
    empty = sum(not image.boxes for image in labels.images)
    objects, ignored = counts.total(), len(boxes) - counts.total()
    headline = f"{len(labels.images)} images ({empty} without boxes), {objects} objects, {ignored} to ignore"
    return [headline, "  " + ", ".join(f"{name} {counts[name]}" for name in labels.categories), *labels.note_lines()]


def write_previews(labels: LabelSet, folder: Path) -> Path:
    """Draw a few images from across the set; what is ignored is grey."""
    from mmdds.drawing import GREY, as_picture, class_colour, draw_boxes, save_picture

    colours = {name: class_colour(index) for index, name in enumerate(labels.categories)}
    images = [image for image in labels.images if image.boxes] or labels.images
    for number, image in enumerate(images[:: max(1, len(images) // _PREVIEWS)][:_PREVIEWS]):
        captions = len(image.boxes) <= 40
        boxes = [
            (box[:4], (box.name or "ignored") * captions, GREY if box.ignore else colours[box.name or ""])
            for box in image.boxes
        ]
        picture = draw_boxes(as_picture(read_rgb(image.path)), boxes)
        save_picture(picture, folder / f"preview_{number}_{Path(image.path).stem}.jpg")
    return folder
