"""MMEngine's checkpoint files: loaded without running code, and saved whole or not at all."""

import pickle
from collections.abc import Callable
from typing import Any

import mmengine.runner.checkpoint as stock
import mmengine.runner.runner
import torch
from mmengine.logging import HistoryBuffer

from mmdds.files import atomic_path
from mmdds.safe_load import read_checkpoint

_stock_save = stock.save_checkpoint
# Functions that turn a published layout into ours, and return None for any other checkpoint.
CONVERTERS: list[Callable[[dict], dict | None]] = []


def _history_statistic(owner: Any, name: str) -> Any:
    """The only use of `getattr` that MMEngine's checkpoints need."""
    if owner is HistoryBuffer and name in ("min", "max", "mean", "current"):
        return getattr(HistoryBuffer, name)
    raise pickle.UnpicklingError("GLOBAL builtins.getattr")


_ALLOWED = {"mmengine.logging.history_buffer.HistoryBuffer": HistoryBuffer, "builtins.getattr": _history_statistic}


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
    with atomic_path(filename) as partial, partial.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # how torch reports a full disk
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def install() -> None:
    stock.CheckpointLoader.register_scheme(("", "hf://", "http://", "https://"), load_from_mmdds, force=True)
    # torchvision:// and open-mmlab:// resolve to URLs and call this by name.
    stock.load_from_http = load_from_mmdds
    mmengine.runner.runner.save_checkpoint = save_checkpoint
