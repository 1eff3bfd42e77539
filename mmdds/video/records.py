"""The JSON record of a video's detections, with one entry for every decoded frame."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

import numpy as np

from mmdds.drawing import class_name
from mmdds.files import PathLike, atomic_open
from mmdds.video.confidence import SCHEMA_VERSION
from mmdds.video.decoding import VideoReader


def confident(detections: np.ndarray, conf: float, top1_only: bool = False) -> np.ndarray:
    """One frame's padded detections -> those above `conf`, best first."""
    kept = detections[detections[:, 4] > conf]
    return kept[np.argsort(-kept[:, 4], kind="stable")][: 1 if top1_only else None]


def detection_entries(detections: np.ndarray, classes: Sequence[str] | None) -> list[dict]:
    return [
        dict(
            bbox_xyxy=[round(v, 2) for v in box],
            score=round(score, 6),
            label=int(label),
            class_name=class_name(label, classes),
        )
        for *box, score, label in detections.tolist()
    ]


@contextmanager
def record_writer(
    path: PathLike, video: VideoReader, classes: Sequence[str] | None, conf: float, top1_only: bool
) -> Iterator[Callable[[int, Fraction, np.ndarray], None]]:
    """Yield a function that appends a frame's index, time and detections. Frames go to disk as they come."""
    header = dict(video=video.path.name, width=video.width, height=video.height, fps=float(video.fps))
    with atomic_open(path, "w") as file:
        file.write(
            json.dumps(dict(schema_version=SCHEMA_VERSION, **header, conf=conf, top1_only=top1_only))[:-1]
            + ', "frames": ['
        )

        def write(index: int, time: Fraction, detections: np.ndarray) -> None:
            found = detection_entries(detections, classes)
            file.write(
                (",\n" if index else "\n")
                + json.dumps(dict(index=index, time_s=round(float(time), 6), detections=found))
            )

        yield write
        file.write(f'\n], "truncated": {json.dumps(video.truncated)}}}\n')
