"""Loading DDSRN's weights."""

import re

import torch

from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.files import PathLike
from mmdds.ops.winograd import use_winograd
from mmdds.safe_load import frozen_network, read_weights

_WRAPPERS = re.compile(r"^(_orig_mod\.|module\.|scorer\.)+")


def load_ddsrn(path: PathLike, device: str | torch.device = "cpu") -> DDSRNNetwork:
    """A frozen network from the authors' checkpoint or one of ours. Every tensor must fit."""
    stored = read_weights(path, ("model_state_dict", "params", "state_dict"))
    weights = {_WRAPPERS.sub("", key): value for key, value in stored.items()}
    return frozen_network(DDSRNNetwork, "encoder.stem.3.bias", weights, path, "DDSRN").to(device)


def load_tuned_ddsrn(path: PathLike, device: str | torch.device) -> DDSRNNetwork:
    """The same, faster on a CPU, for callers that never change its weights."""
    use_winograd(network := load_ddsrn(path, device))
    return network
