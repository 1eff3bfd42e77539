"""Reading a video as a stream of upright RGB frames."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.prefetch import ahead

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv"}
)
MAX_SIDE = 8192
# Containers that hold their own frames: not playlists, which name other files and URLs, nor still images.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf,flv,ogg,gif,mxf,h264,hevc,yuv4mpegpipe,ivf"
# Cameras write tags that are not UTF-8. Before version 19, which needs Python 3.11, PyAV refuses them by default.
_ANY_TAGS: dict[str, Any] = dict(metadata_errors="ignore") if int(av.__version__.split(".")[0]) < 19 else {}


class Frames(NamedTuple):
    """Consecutive frames: uint8 RGB [B, H, W, 3], and their times in seconds from the first frame of the video."""

    first_index: int
    pixels: np.ndarray
    times: list[Fraction]


class VideoReader:
    """Counts and times come from the decoded frames. A cut-off file raises at its end, unless that is allowed."""

    def __init__(self, path: PathLike, allow_truncated: bool = False) -> None:
        self.path, self.allow_truncated, self.truncated = Path(path), allow_truncated, False
        if not self.path.is_file():
            raise InputError(f"{path}: no such file")
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE:
                    raise InputError(f"{path}: larger than the limit of {MAX_SIDE} pixels a side")
                rate = stream.average_rate or stream.guessed_rate or 25
                self.fps = Fraction(rate.numerator, rate.denominator)
                self.stated_seconds = _stated_seconds(container, stream)
                first = next(container.decode(stream))
        except (av.FFmpegError, IndexError, StopIteration) as error:
            raise InputError(
                f"{path}: not a video, or one that is damaged or cut off before its first frame"
            ) from error
        self._stored_size, self._turns = (first.width, first.height), round(first.rotation / 90) % 4
        self.width, self.height = self._stored_size[:: -1 if self._turns % 2 else 1]

    def _open(self) -> av.container.InputContainer:
        return av.open(str(self.path.absolute()), "r", options=dict(format_whitelist=_CONTAINERS), **_ANY_TAGS)

    @property
    def expected_frames(self) -> int | None:
        """For a progress bar only."""
        return round(self.stated_seconds * self.fps) or None

    def batches(self, size: int) -> Iterator[Frames]:
        """Decodes on a thread, a little ahead of the caller."""
        frames = self._frames()

        def read(number: int) -> Frames | None:
            batch = list(islice(frames, size))
            return (
                Frames(number * size, np.stack([pixels for pixels, _ in batch]), [time for _, time in batch])
                if batch
                else None
            )

        for batch in ahead(read, range(1 << 62), 1, depth=1):
            if batch is None:
                return
            yield batch

    def _frames(self) -> Iterator[tuple[np.ndarray, Fraction]]:
        count, time, start, length, damaged = 0, -1 / self.fps, None, 1 / self.fps, False
        converter = av.video.reformatter.VideoReformatter()
        with self._open() as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            try:
                for packet in container.demux(stream):
                    damaged |= packet.is_corrupt
                    for frame in packet.decode():
                        stamp = None if frame.pts is None or not frame.time_base else frame.pts * frame.time_base
                        start = stamp if start is None else start
                        stamp = None if stamp is None or start is None else stamp - start
                        time = stamp if stamp is not None and stamp > time else time + 1 / self.fps
                        length, count = (
                            Fraction((frame.duration or 0) * (frame.time_base or 0)) or 1 / self.fps,
                            count + 1,
                        )
                        pixels = converter.reformat(frame, *self._stored_size, "rgb24").to_ndarray()
                        yield np.rot90(pixels, self._turns), time
            except av.FFmpegError:
                damaged = True
        self.truncated = damaged or self.stated_seconds - (time + length) > max(3 / self.fps, Fraction(1, 4)) + (
            start or 0
        )
        if self.truncated and not self.allow_truncated:
            raise InputError(
                f"{self.path}: is cut off or damaged: {count} frames ({float(time + length):.1f} s of "
                f"{self.stated_seconds:.1f} s) could be read. Pass --allow-truncated to use them"
            )


def _stated_seconds(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    if container.format.name == "avi" and stream.frames and stream.time_base:  # its duration is guessed from the size
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tag := stream.metadata.get("DURATION"):  # Matroska's, as hours:minutes:seconds
        parts = [float(part) for part in tag.split(":") if part.replace(".", "", 1).isdecimal()]
        return sum(part * 60**place for place, part in enumerate(reversed(parts)))
    # The container's duration may be that of a longer sound track.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0
