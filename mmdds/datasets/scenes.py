"""Generated scenes of shapes, for the demo and for trying things out without data."""

from pathlib import Path

import cv2
import numpy as np

from mmdds.files import PathLike

CLASSES = ("disc", "block", "wedge")


def write_scenes(folder: PathLike, count: int, seed: int, side: int = 96) -> None:
    """Write `images/` and `labels/`, in VRes's format, with up to three shapes on each cloudy background."""
    random = np.random.default_rng(seed)
    for name in ("images", "labels"):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
    Path(folder, "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for index in range(count):
        image = cv2.resize(random.integers(20, 130, (4, 4, 3), np.uint8), (side, side), interpolation=cv2.INTER_CUBIC)
        lines = []
        for quadrant in random.permutation(4)[: random.integers(1, 4)]:
            size = (random.uniform(0.2, 0.42, 2) * side).astype(int)
            corner = np.array(divmod(quadrant, 2)) * (side // 2) + random.integers(side // 2 - size)
            label = int(random.integers(len(CLASSES)))
            outline = corner + _OUTLINES[label] * (size - 1)
            cv2.fillPoly(image, [outline.round().astype(np.int32)], random.integers(140, 256, 3).tolist(), cv2.LINE_AA)
            (x, y), (width, height) = (corner + size / 2) / side, size / side
            lines.append(f"{label} {x:.5f} {y:.5f} {height:.5f} {width:.5f}\n")
        cv2.imwrite(str(Path(folder, "images", f"{index:05}.png")), image)
        Path(folder, "labels", f"{index:05}.txt").write_text("".join(lines))


_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_OUTLINES = (
    np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1) / 2 + 0.5,
    np.array([[0, 0], [1, 0], [1, 1], [0, 1]]),
    np.array([[0.5, 0], [1, 1], [0, 1]]),
)
