"""Reading checkpoint files without running code from them."""

import io
import os
import pickle
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlparse

import numpy as np
import safetensors.torch
import torch
from torch.torch_version import TorchVersion

from mmdds.errors import InputError
from mmdds.files import PathLike

Network = TypeVar("Network", bound=torch.nn.Module)
MMENGINE_CLASSES = (
    "mmengine.logging.history_buffer.HistoryBuffer",
    "mmengine.optim.scheduler.param_scheduler.OneCycleParamScheduler",
)
_NUMPY_MAKERS = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.float64(0).__reduce__()[0]}
# NumPy 1 and 2 name the same functions differently.
_NUMPY: dict[str, Any] = {
    f"numpy.{core}.multiarray.{name}": f for core in ("core", "_core") for name, f in _NUMPY_MAKERS.items()
}
_NUMPY |= {"numpy.ndarray": np.ndarray, "numpy.dtype": np.dtype}
_NUMPY_DTYPES = list({type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"})
_TORCH_NAMES = re.compile(
    r"collections\.(OrderedDict|Counter)|_codecs\.encode|(builtins|__builtin__)\.(set|bytes)|torch\.(Size|device)"
    r"|torch\.[A-Za-z0-9]+Storage|torch\._utils\._rebuild_(tensor_v2|parameter)"
)


def locate(source: PathLike) -> Path:
    """The local file for a path, a URL or `hf://owner/name`, downloading it once."""
    source = str(source)
    try:
        if source.startswith("hf://"):
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download(source.removeprefix("hf://"), "model.safetensors"))
        if source.startswith(("http://", "https://")):
            # Many URLs end in the same name, such as best.pth.
            name = f"{sha256(source.encode()).hexdigest()[:8]}-{Path(urlparse(source).path).name}"
            path = Path(torch.hub.get_dir(), "checkpoints", name)
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.hub.download_url_to_file(source, str(path))
            return path
    except Exception as error:
        raise InputError(f"{source}: cannot download: {str(error).strip().splitlines()[0]}") from error
    path = Path(os.path.expanduser(source))
    if not path.is_file():
        raise InputError(f"{source}: no such checkpoint file")
    return path


def read_checkpoint(source: PathLike, map_location: Any = "cpu", allowed: Mapping[str, Any] | None = None) -> dict:
    """Load tensors and plain data. `allowed` maps further pickled names to what they may stand for."""
    path = locate(source)
    names = _NUMPY | dict(allowed or {})
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        if TorchVersion(torch.__version__) >= "2.6":
            with torch.serialization.safe_globals([*_NUMPY_DTYPES, *((value, name) for name, value in names.items())]):
                checkpoint = torch.load(path, map_location, weights_only=True)
        else:
            checkpoint = _read_restricted(path, map_location, names)
    except Exception as error:
        if refused := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(f"{source}: refused, because loading it would run {refused[1]}") from error
        raise InputError(f"{source}: not a checkpoint, or a damaged or cut-off one") from error
    if not isinstance(checkpoint, dict):
        raise InputError(f"{source}: holds a {type(checkpoint).__name__}, not a dictionary of weights")
    return checkpoint


def _read_restricted(path: Path, map_location: Any, names: Mapping[str, Any]) -> Any:
    """Before torch 2.6, the weights-only loader takes no allow-list, so an unpickler enforces the same one."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            full_name = f"{module.replace('__builtin__', 'builtins')}.{name}"
            if full_name in names:
                return names[full_name]
            if _TORCH_NAMES.fullmatch(full_name):
                return super().find_class(module, name)
            raise pickle.UnpicklingError(f"GLOBAL {full_name}")

    def load(file: io.BytesIO, encoding: str = "utf-8") -> Any:
        return Unpickler(file, encoding=encoding).load()

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("GLOBAL TorchScript")
    restricted = ModuleType("restricted_pickle")
    vars(restricted).update(Unpickler=Unpickler, load=load)
    return torch.load(path, map_location, pickle_module=restricted, weights_only=False)


class _Unread:
    """Stands in for the logs and schedules in an MMEngine checkpoint."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def read_weights(source: PathLike, holders: Sequence[str] = ("state_dict",)) -> dict[str, torch.Tensor]:
    """A checkpoint's tensors, from under the first of `holders` that it has, without importing MMEngine."""
    unread = {**dict.fromkeys(MMENGINE_CLASSES, _Unread), "builtins.getattr": lambda *arguments: None}
    checkpoint = read_checkpoint(source, allowed=unread)
    weights = next((checkpoint[key] for key in holders if isinstance(checkpoint.get(key), dict)), checkpoint)
    return {str(key): value for key, value in weights.items() if isinstance(value, torch.Tensor)}


def describe_misfit(expected: Mapping[str, torch.Tensor], found: Mapping[str, torch.Tensor]) -> str:
    shapes = {key: list(getattr(value, "shape", ())) for key, value in found.items()}
    faults = {
        "of another shape": [
            f"{key} is {shapes[key]}, not {list(value.shape)}"
            for key, value in expected.items()
            if shapes.get(key, list(value.shape)) != list(value.shape)
        ],
        "missing": [key for key in expected if key not in found and not key.endswith("num_batches_tracked")],
        "unexpected": [key for key in found if key not in expected],
    }
    return "; ".join(f"{len(keys)} tensors {fault} (first: {keys[0]})" for fault, keys in faults.items() if keys)


def frozen_network(
    build: Callable[[int], Network], width_key: str, weights: Mapping[str, torch.Tensor], source: PathLike, kind: str
) -> Network:
    """Build a network as wide as the tensor `width_key` is long, and load the weights. Every one must fit."""
    if width_key not in weights:
        raise InputError(f"{source}: not a {kind} checkpoint")
    with torch.random.fork_rng(devices=[]):
        network = build(len(weights[width_key]))
    if misfit := describe_misfit(network.state_dict(), weights):
        raise InputError(f"{source} does not fit the {kind} network: {misfit}")
    network.load_state_dict(weights)
    return network.eval().requires_grad_(False)
