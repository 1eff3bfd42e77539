"""Everything that makes MMDetection run on current PyTorch. Importing this package applies it."""

try:
    import cv2  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"OpenCV does not load ({error}). On a slim server image, run: apt-get install libgl1 libglib2.0-0"
    ) from error

from mmdds.stack import checkpoints, compiled_ops, config_text, hook_files, package_lookup

compiled_ops.install()
package_lookup.install()
checkpoints.install()
hook_files.install()
config_text.install()
