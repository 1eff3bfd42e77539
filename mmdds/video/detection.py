"""Running a detector over a video, with decoding, inference and output overlapped."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from mmdds.drawing import draw_detections
from mmdds.engine.inference import Predictor
from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.ops.transfer import download, upload
from mmdds.prefetch import ahead
from mmdds.video.decoding import Frames, VideoReader
from mmdds.video.encoding import video_writer
from mmdds.video.records import confident, record_writer

_PIXELS_PER_BATCH = 1 << 23


def stream(
    video: VideoReader,
    predictor: Predictor,
    on_device: Callable[[Frames, Tensor], list[Tensor]],
    on_host: Callable[[Frames, list[np.ndarray]], None],
    progress: bool,
) -> None:
    """Give each uint8 [B, 3, H, W] batch to `on_device`, and its results (detections first) to `on_host`."""
    if predictor.channels != 3:
        raise InputError(f"{predictor.name} needs a thermal image too, so it cannot run on a single video")
    size = min(
        predictor.batch_size(video.height, video.width), max(1, _PIXELS_PER_BATCH // (video.height * video.width)), 32
    )

    def start(frames: Frames) -> tuple[Frames, list]:
        images = upload(frames.pixels, predictor.device).permute(0, 3, 1, 2).contiguous()
        return frames, list(map(download, on_device(frames, images)))

    def finish(started: tuple[Frames, list]) -> int:
        frames, results = started[0], [wait().numpy() for wait in started[1]]
        if not np.isfinite(results[0]).all():
            raise InputError(
                f"{video.path}: {predictor.name} returned a non-finite box near frame {frames.first_index}"
            )
        on_host(frames, results)
        return len(frames.times)

    with (
        torch.no_grad(),
        tqdm(total=video.expected_frames, desc=video.path.name, unit="frame", disable=not progress) as bar,
    ):
        for count in ahead(finish, map(start, video.batches(size)), 1, depth=1):
            bar.update(count)


def detect_video(
    video: VideoReader,
    predictor: Predictor,
    conf: float = 0.5,
    top1_only: bool = False,
    annotated: PathLike | None = None,
    record: PathLike | None = None,
    progress: bool = True,
) -> None:
    """Write a copy of the video with boxes, a JSON record, or both."""
    paths = [Path(path).resolve() for path in (video.path, annotated, record) if path]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)}: an output would replace the input or the other output")
    with ExitStack() as outputs:
        write_frame = write_entry = None
        if annotated:
            write_frame = outputs.enter_context(video_writer(annotated, video.width, video.height, video.fps))
        if record:
            write_entry = outputs.enter_context(record_writer(record, video, predictor.classes, conf, top1_only))

        def write(frames: Frames, results: list[np.ndarray]) -> None:
            for offset, (pixels, time, padded) in enumerate(zip(frames.pixels, frames.times, results[0], strict=True)):
                found = confident(padded, conf, top1_only)
                if write_entry:
                    write_entry(frames.first_index + offset, time, found)
                if write_frame:
                    write_frame(
                        np.asarray(draw_detections(Image.fromarray(pixels), found, predictor.classes))
                        if len(found)
                        else pixels,
                        time,
                    )

        stream(video, predictor, lambda _, images: [predictor(images)], write, progress)
