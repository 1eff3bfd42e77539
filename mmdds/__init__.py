"""Object detection in bad conditions. Importing this is light: each name below loads on first use."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "DDSRNFeatureLoss": "ddsrn.feature_loss",
    "InputError": "errors",
    "build_predictor": "engine.inference",
    "corrupt": "corruptions.apply",
    "dds_parts": "ops.dds",
    "dds_score": "ops.dds",
    "load_ddsrn": "ddsrn.checkpoint",
    "negative_iou_loss": "ops.negative_iou",
    "sweep": "sweeps.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mmdds' has no attribute {name!r}")
    return getattr(import_module(f"mmdds.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
