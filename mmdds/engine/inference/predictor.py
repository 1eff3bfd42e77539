"""What every predictor does, and the one for plain callables."""

import uuid
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from mmdds.errors import InputError
from mmdds.ops.detections import join_batches, pad_detections
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import pick_device, upload


class Predictor:
    """Maps uint8 RGB images [B, 3, H, W] to a padded batch of detections [B, K, 6] in their pixels.

    Attributes:
        name: for reports.
        classes: the name of each label, if known.
        identity: changes whenever the detections might, so that stored ones are not reused.
        channels: 3, or 6 for a visible image followed by its thermal mate.
        thermal_window: the raw thermal values that become 0 and 255.
    """

    name: str
    classes: list[str] | None
    identity: str
    channels = 3
    thermal_window: tuple[float, float] | None = None

    def __init__(self, device: str | torch.device | None, batch_size: int | None) -> None:
        if batch_size is not None and batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        self.device, self.fixed_batch_size = pick_device(device), batch_size

    def batch_size(self, height: int, width: int) -> int:
        """The most images of this size to run at once."""
        return self.fixed_batch_size or 8

    def detect(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        if images.dtype != torch.uint8 or images.ndim != 4 or images.shape[1] != self.channels:
            raise InputError(
                f"{self.name} takes uint8 [B, {self.channels}, H, W], not {images.dtype} {list(images.shape)}"
            )
        batches = -(-len(images) // self.batch_size(*images.shape[2:]))
        with no_autocast(self.device):  # a training loop's
            return join_batches([self.detect(batch) for batch in upload(images, self.device).tensor_split(batches)])


class CallablePredictor(Predictor):
    """Wraps a function from uint8 RGB [B, 3, H, W] to one [N, 6] tensor or array for each image.

    Its weights cannot be seen, so stored detections are reused only if the caller vouches for it with a `model_id`.
    """

    def __init__(
        self,
        function: Callable,
        device: str | torch.device | None,
        batch_size: int | None,
        classes: Sequence[str] | Mapping[int, str] | None,
        model_id: str | None,
    ) -> None:
        super().__init__(device, batch_size)
        self.function, self.identity = function, model_id or uuid.uuid4().hex
        self.name = model_id or str(getattr(function, "__name__", type(function).__name__))
        self.classes = None
        if classes is not None:
            named = dict(classes if isinstance(classes, Mapping) else enumerate(classes))
            names = [named.get(label, "N/A") for label in range(max(named) + 1)]
            self.classes = [
                name if names.index(name) == label else f"{name} {label}" for label, name in enumerate(names)
            ]

    def detect(self, images: Tensor) -> Tensor:
        found = self.function(images.clone())
        if len(found) != len(images):
            raise InputError(f"{self.name} returned {len(found)} results for {len(images)} images")
        return pad_detections(found, f"{self.name}'s result").to(self.device)
