"""MMEngine's checkpoint files: loaded without running code, and saved whole or not at all."""

import pickle
from collections.abc import Callable
from typing import Any

import mmengine.runner.checkpoint as stock
import mmengine.runner.runner
import torch
from mmengine.logging import HistoryBuffer
from mmengine.optim.scheduler.param_scheduler import OneCycleParamScheduler

from mmdds.files import atomic_open
from mmdds.safe_load import MMENGINE_CLASSES, read_checkpoint

_stock_save = stock.save_checkpoint
# Functions that turn a published layout into ours, and return None for any other checkpoint.
CONVERTERS: list[Callable[[dict], dict | None]] = []


_STORED_METHODS = {
    HistoryBuffer: ("min", "max", "mean", "current"),
    OneCycleParamScheduler: ("_annealing_cos", "_annealing_linear"),
}


def _stored_method(owner: Any, name: str) -> Any:
    """The only uses of `getattr` that MMEngine's checkpoints need."""
    if isinstance(owner, type) and name in _STORED_METHODS.get(owner, ()):
        return getattr(owner, name)
    raise pickle.UnpicklingError("GLOBAL builtins.getattr")


_ALLOWED = {"builtins.getattr": _stored_method, **dict(zip(MMENGINE_CLASSES, _STORED_METHODS, strict=True))}


def load_from_mmdds(filename: str, map_location: Any = "cpu", **download_options: Any) -> dict:
    checkpoint = read_checkpoint(filename, map_location, _ALLOWED)
    # MMEngine would execute these stored configs as Python, on resume and in inferencers.
    for holder in (checkpoint.get("meta"), checkpoint.get("message_hub", {}).get("runtime_info")):
        if isinstance(holder, dict):
            holder.pop("cfg", None)
            holder.pop("config", None)
    for convert in CONVERTERS:
        if (converted := convert(checkpoint)) is not None:
            return converted
    return checkpoint


def save_checkpoint(checkpoint: dict, filename: str, **backend: Any) -> None:
    if "://" in filename or any(backend.values()):
        _stock_save(checkpoint, filename, **backend)
        return
    with atomic_open(filename, "wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # how torch reports a full disk
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def install() -> None:
    stock.CheckpointLoader.register_scheme(("", "hf://", "http://", "https://"), load_from_mmdds, force=True)
    # torchvision:// and open-mmlab:// resolve to URLs and call this by name.
    stock.load_from_http = load_from_mmdds
    mmengine.runner.runner.save_checkpoint = save_checkpoint
