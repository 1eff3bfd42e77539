"""Writing H.264 that a browser plays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np

from mmdds.files import PathLike, atomic_path

_TIME_BASE = Fraction(1, 90_000)
_BT601 = 6  # the matrix that the conversion from RGB uses; untagged HD video would be shown with another


@contextmanager
def video_writer(
    path: PathLike, width: int, height: int, fps: Fraction
) -> Iterator[Callable[[np.ndarray, Fraction], None]]:
    """Yield a function that takes an RGB frame [H, W, 3] and its time. The file appears only if the block succeeds."""
    with (
        atomic_path(path) as partial,
        av.open(str(partial.absolute()), "w", "mp4", dict(movflags="+faststart")) as container,
    ):
        stream = container.add_stream("libx264", fps.limit_denominator(1001), dict(preset="veryfast", crf="20"))
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base, codec.colorspace, codec.thread_type = _TIME_BASE, _BT601, "AUTO"
        converter = av.video.reformatter.VideoReformatter()

        def write(pixels: np.ndarray, time: Fraction) -> None:
            if width % 2 or height % 2:
                pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24"), format="yuv420p"
            )
            frame.pts, frame.time_base = round(time / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
