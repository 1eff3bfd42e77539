"""One clear clip in; its fog, rain and snow versions, and what each costs a detector, out."""

from array import array
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from torch import Tensor

from mmdds.drawing import draw_detections, font
from mmdds.engine.inference import Predictor
from mmdds.errors import InputError
from mmdds.files import atomic_path, writable_folder, write_csv
from mmdds.ops.boxes import pairwise_iou
from mmdds.ops.dds import dds_score
from mmdds.ops.matching import greedy_match
from mmdds.video.confidence import add_drops, confidence_figures
from mmdds.video.decoding import Frames, VideoReader
from mmdds.video.detection import stream
from mmdds.video.encoding import video_writer
from mmdds.video.moving_weather import MovingWeather
from mmdds.video.records import confident, record_writer

_TILE_SIDE = 960
_TRUE_IOU = 0.5


class _Tally:
    """One condition's figures, frame by frame."""

    def __init__(self, true_boxes: Mapping[int, np.ndarray] | None) -> None:
        self.true_boxes, self.best, self.dds = true_boxes, array("d"), array("d")
        self.hits = self.detections = self.objects = 0

    def add(self, found: np.ndarray, dds: float) -> None:
        if self.true_boxes is not None:
            true = self.true_boxes.get(len(self.best), np.zeros((0, 4), np.float32))
            overlaps = pairwise_iou(torch.from_numpy(found[:, :4]), torch.from_numpy(true))
            self.hits += int((greedy_match(overlaps, _TRUE_IOU) >= 0).sum())
            self.detections, self.objects = self.detections + len(found), self.objects + len(true)
        self.best.append(found[0, 4] if len(found) else 0)
        self.dds.append(dds)

    def figures(self) -> dict:
        figures = dict(confidence_figures(self.best), mean_dds=float(np.mean(self.dds)))
        if self.true_boxes is not None:
            figures["precision"] = self.hits / self.detections if self.detections else None
            figures["recall"] = self.hits / self.objects if self.objects else None
        return figures


def study_weather(
    video: VideoReader,
    predictor: Predictor,
    out: Path,
    conditions: Sequence[str] = ("fog", "rain", "snow"),
    severity: int = 3,
    seed: int = 0,
    conf: float = 0.5,
    true_boxes: Mapping[int, np.ndarray] | None = None,
    progress: bool = True,
) -> list[dict]:
    """Write the clips, records, tables, plot and side-by-side video to `out`, and return the rows of summary.csv."""
    weathers = {
        name: MovingWeather(name, severity, video.height, video.width, seed, predictor.device) for name in conditions
    }
    tallies, times = {name: _Tally(true_boxes) for name in ("clear", *weathers)}, array("d")
    clips = [writable_folder(out) / f"{name}.mp4" for name in (*weathers, "side_by_side")]
    if video.path.resolve() in [clip.resolve() for clip in clips]:
        raise InputError(f"{video.path}: an output would replace it; choose another folder")
    scale = min(1, _TILE_SIDE / max(video.width, video.height))
    tile = round(video.width * scale), round(video.height * scale)
    sheet_size = 2 * tile[0], -(-len(tallies) // 2) * tile[1]

    def detect(frames: Frames, images: Tensor) -> list[Tensor]:
        versions = torch.stack(
            [images, *(weather(images, list(map(float, frames.times))) for weather in weathers.values())]
        )
        found = predictor(versions.flatten(0, 1)).unflatten(0, versions.shape[:2])
        return [found, versions.permute(0, 1, 3, 4, 2).contiguous()]

    with ExitStack() as outputs:
        sizes = [(video.width, video.height)] * len(weathers) + [sheet_size]
        *write_clips, write_sheet = (
            outputs.enter_context(video_writer(clip, *size, video.fps)) for clip, size in zip(clips, sizes, strict=True)
        )
        write_entries = [
            outputs.enter_context(record_writer(out / "json" / f"{name}.json", video, predictor.classes, conf, False))
            for name in tallies
        ]

        def write_frame(time: Fraction, padded: np.ndarray, versions: np.ndarray, dds: list[float]) -> None:
            sheet = Image.new("RGB", sheet_size)
            for number, (name, tally) in enumerate(tallies.items()):
                found = confident(padded[number], conf)
                write_entries[number](len(times), time, found)
                tally.add(found, dds[number])
                if number:
                    write_clips[number - 1](versions[number], time)
                picture = draw_detections(
                    Image.fromarray(versions[number]).resize(tile), found * ([scale] * 4 + [1, 1]), predictor.classes
                )
                ImageDraw.Draw(picture).text(
                    (8, 4), name, "white", font(max(12, tile[1] // 20)), stroke_width=2, stroke_fill="black"
                )
                sheet.paste(picture, (number % 2 * tile[0], number // 2 * tile[1]))
            write_sheet(np.asarray(sheet), time)
            times.append(float(time))

        def write(frames: Frames, results: list[np.ndarray]) -> None:
            found = torch.from_numpy(results[0])
            dds = dds_score(found[0].repeat(len(found), 1, 1), found.flatten(0, 1)).view(len(found), -1)
            for offset, time in enumerate(frames.times):
                write_frame(time, results[0][:, offset], results[1][:, offset], dds[:, offset].tolist())

        stream(video, predictor, detect, write, progress)
        if true_boxes and max(true_boxes) >= len(times) and not video.truncated:
            raise InputError(
                f"{video.path} has the frames 0 to {len(times) - 1}, but the boxes name frame {max(true_boxes)}"
            )
    return _write_tables(out, video, times, tallies)


def _write_tables(out: Path, video: VideoReader, times: array, tallies: Mapping[str, _Tally]) -> list[dict]:
    truncated = dict(truncated=True) if video.truncated else {}
    rows = [
        dict(video=video.path.stem, condition=name, **tally.figures(), **truncated) for name, tally in tallies.items()
    ]
    add_drops(rows)
    series = {
        f"{name}_{kind}": values
        for name, t in tallies.items()
        for kind, values in (("confidence", t.best), ("dds", t.dds))
    }
    write_csv(
        out / "frames.csv",
        (dict(frame=i, time_s=t, **{k: v[i] for k, v in series.items()}) for i, t in enumerate(times)),
        ["frame", "time_s", *series],
    )
    figure = Figure((9, 4.5), layout="constrained")
    upper, lower = figure.subplots(2, 1, sharex=True)
    for name, tally in tallies.items():
        upper.plot(times, tally.best, linewidth=1, label=name)
        lower.plot(times, tally.dds, linewidth=1)
    upper.set(ylabel="best confidence (0: missed)", ylim=(-0.03, 1.03))
    lower.set(ylabel="DDS", xlabel="seconds", ylim=(-0.03, 1.03))
    figure.legend(loc="outside upper center", ncols=len(tallies), frameon=False)
    with atomic_path(out / "confidence.png") as partial:
        figure.savefig(partial, format="png", dpi=130)
    write_csv(out / "summary.csv", rows)
    return rows
