"""Image files, seen as MMDetection's loader sees them: turned upright by their EXIF orientation."""

import os
import warnings
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from mmdds.errors import InputError
from mmdds.files import PathLike, read_bytes

if TYPE_CHECKING:
    import numpy as np

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm"})
MAX_PIXELS = 85_000_000
MAX_IMAGE_BYTES = 1 << 30
_ORIENTATION_TAG = 0x0112


class ImageHeader(NamedTuple):
    """The upright size, and the EXIF orientation (1 to 8) that turns the stored pixels upright."""

    width: int
    height: int
    orientation: int = 1


def read_header(path: PathLike) -> ImageHeader:
    """Read an image's size without decoding it."""
    try:
        size = os.path.getsize(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # damaged EXIF and huge sizes
            with Image.open(path) as image:
                width, height, orientation = *image.size, 1
                if image.format == "TIFF":
                    tags = image.getexif()
                    width, height, orientation = tags[256], tags[257], tags.get(_ORIENTATION_TAG, 1)
                elif "exif" in image.info:  # asking a PNG without any would decode it
                    orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    except Image.DecompressionBombError:
        width, height, orientation = MAX_PIXELS, MAX_PIXELS, 1
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or 'not a readable image'}") from error
    if size > MAX_IMAGE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    if orientation in range(2, 9) and image.format == "WEBP" and not _opencv_turns_webp():
        raise InputError(f"{path}: a WebP with an EXIF orientation needs OpenCV 4.13 or later")
    if orientation in (5, 6, 7, 8):
        return ImageHeader(height, width, orientation)
    return ImageHeader(width, height, orientation if orientation in (2, 3, 4) else 1)


def _opencv_turns_webp() -> bool:
    import cv2

    return (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 13)


def decode(path: PathLike, any_depth: bool = False) -> "np.ndarray":
    """BGR [H, W, 3]: uint8, or with `any_depth` the file's own type."""
    import cv2
    import numpy as np

    read_header(path)
    flags = cv2.IMREAD_COLOR | (cv2.IMREAD_ANYDEPTH if any_depth else 0)
    pixels = cv2.imdecode(np.frombuffer(read_bytes(path, MAX_IMAGE_BYTES), np.uint8), flags)
    if pixels is None:
        raise InputError(f"{path}: the image is damaged or cut off")
    return pixels


def read_rgb(path: PathLike) -> "np.ndarray":
    """uint8 RGB [3, H, W]."""
    return decode(path).transpose(2, 0, 1)[::-1].copy()
