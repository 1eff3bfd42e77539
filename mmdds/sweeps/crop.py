"""The centre crop of the DDS paper's COCO-C and VOC-C."""

from mmdds.datasets.formats import LabelledImage

_SHORT_SIDE, _LONG_SIDE, _LEAST_VISIBLE = 416, 1024, 0.2


def centre_window(width: int, height: int) -> tuple[int, int, int, int]:
    """(left, top, width, height) of the window, which is cut out and not resized."""
    scale = min(_SHORT_SIDE / min(width, height), _LONG_SIDE / max(width, height), 1)
    across, down = (min(max(int(side * scale) // 32 * 32, _SHORT_SIDE), side) for side in (width, height))
    return (width - across) // 2, (height - down) // 2, across, down


def cropped(image: LabelledImage) -> LabelledImage:
    left, top, width, height = centre_window(image.width, image.height)
    boxes = []
    for box in image.boxes:
        x1, y1, x2, y2 = (
            max(box.x1 - left, 0),
            max(box.y1 - top, 0),
            min(box.x2 - left, width),
            min(box.y2 - top, height),
        )
        visible = max(x2 - x1, 0) * max(y2 - y1, 0) / ((box.x2 - box.x1) * (box.y2 - box.y1))
        if visible >= _LEAST_VISIBLE or (box.ignore and visible > 0):
            boxes.append(box._replace(x1=x1, y1=y1, x2=x2, y2=y2, stated_area=box.area * visible))
    return image._replace(width=width, height=height, boxes=boxes)
