"""Drawing boxes on pictures."""

import colorsys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmdds.errors import check_choice
from mmdds.files import atomic_path

GREY = (170, 170, 170)
_CAPTIONS = 10
Colour = tuple[int, int, int]


def class_colour(label: int) -> Colour:
    red, green, blue = (int(255 * part) for part in colorsys.hsv_to_rgb((0.33 + label * 0.618) % 1, 0.7, 1))
    return red, green, blue


def class_name(label: float, classes: Sequence[str] | None) -> str:
    return classes[int(label)] if classes and label < len(classes) else str(int(label))


@lru_cache(maxsize=8)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def as_picture(image: np.ndarray) -> Image.Image:
    """uint8 RGB [3, H, W] -> a picture to draw on."""
    return Image.merge("RGB", [Image.fromarray(plane) for plane in image])


def draw_boxes(picture: Image.Image, boxes: Iterable[tuple[Sequence[float], str, Colour]]) -> Image.Image:
    """Draw (corners, caption, colour) items in place."""
    canvas, size = ImageDraw.Draw(picture), max(11, max(picture.size) // 55)
    for (x1, y1, x2, y2), caption, colour in boxes:
        canvas.rectangle((x1, y1, max(x1, x2), max(y1, y2)), outline=colour, width=max(2, size // 7))
        if caption:
            corner = max(0, min(x1, picture.width - font(size).getlength(caption))), max(0, y1 - size - 3)
            canvas.rectangle((corner, canvas.textbbox(corner, caption, font(size))[2:]), fill=colour)
            canvas.text(corner, caption, (0, 0, 0), font(size))
    return picture


def draw_detections(picture: Image.Image, detections: np.ndarray, classes: Sequence[str] | None) -> Image.Image:
    """Draw [N, 6] detections, the best on top. Only the best get captions, which would otherwise hide a crowd."""
    boxes = [
        (box, f"{class_name(label, classes)} {score:.2f}" * (rank < _CAPTIONS), class_colour(int(label)))
        for rank, (*box, score, label) in enumerate(sorted(detections.tolist(), key=lambda row: -row[4]))
    ]
    return draw_boxes(picture, reversed(boxes))


def heat_overlay(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """The picture in grey, under a map from 0 (dark) to 1 (bright) that is stretched to its size."""
    from matplotlib import colormaps

    colours = Image.fromarray(colormaps["inferno"](heat, bytes=True)[..., :3]).resize(picture.size)
    return Image.blend(picture.convert("L").convert("RGB"), colours, 0.6)


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(picture) for picture in pictures]))


def save_picture(picture: Image.Image, path: Path) -> None:
    check_choice("picture format", path.suffix.lower(), (".jpg", ".jpeg", ".png"))
    with atomic_path(path) as partial:
        picture.save(partial, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)
