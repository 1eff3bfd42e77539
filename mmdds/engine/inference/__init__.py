"""The one batched predictor that sweeps, video and DDSRN labelling share."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Union

import torch

from mmdds.engine.inference.predictor import CallablePredictor, Predictor
from mmdds.files import PathLike

if TYPE_CHECKING:
    from mmengine.config import Config

Detector = Union[PathLike, "Config", Predictor, Callable]


def build_predictor(
    detector: Detector,
    checkpoint: PathLike | None = None,
    device: str | torch.device | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    cfg_options: dict | None = None,
    classes: Sequence[str] | Mapping[int, str] | None = None,
    model_id: str | None = None,
) -> Predictor:
    """A predictor for a config (a path, a shipped name or a `Config`) or a callable. A predictor passes through."""
    if isinstance(detector, Predictor):
        return detector
    if callable(detector):
        return CallablePredictor(detector, device, batch_size, classes, model_id)
    import mmdds.plugin  # noqa: F401  # isort: split
    from mmdds.engine.inference.mmdet_predictor import MMDetPredictor

    return MMDetPredictor(detector, checkpoint, device, precision, batch_size, cfg_options)


__all__ = ["Detector", "Predictor", "build_predictor"]
