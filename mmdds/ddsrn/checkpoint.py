"""Loading DDSRN's weights."""

import re

import torch

from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.safe_load import describe_misfit, read_weights

_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.|scorer\.)+")


def load_ddsrn(path: PathLike, device: str | torch.device = "cpu") -> DDSRNNetwork:
    """A frozen network from the authors' checkpoint or one of ours. Every tensor must fit."""
    stored = read_weights(path, ("model_state_dict", "params", "state_dict"))
    weights = {_WRAPPERS.sub("", key): value for key, value in stored.items()}
    if "encoder.stem.3.bias" not in weights:
        raise InputError(f"{path}: not a DDSRN checkpoint")
    with torch.random.fork_rng(devices=[]):
        network = DDSRNNetwork(len(weights["encoder.stem.3.bias"]))
    if misfit := describe_misfit(network.state_dict(), weights):
        raise InputError(f"{path} does not fit DDSRN: {misfit}")
    network.load_state_dict(weights)
    return network.eval().requires_grad_(False).to(device)
