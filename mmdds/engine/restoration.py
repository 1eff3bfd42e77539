"""Using a trained restorer."""

import torch
from torch import Tensor

from mmdds.ddsrn.restoration_network import RestorationNetwork
from mmdds.errors import InputError
from mmdds.files import PathLike, file_digest
from mmdds.safe_load import describe_misfit, locate, read_weights


class LoadedRestorer:
    """Maps uint8 RGB batches to the same. Of an RGB-thermal pair, the visible image is restored."""

    def __init__(self, checkpoint: PathLike, device: torch.device) -> None:
        weights = {key.removeprefix("restorer."): value for key, value in read_weights(checkpoint).items()}
        if "correction.bias" not in weights or "stem.bias" not in weights:
            raise InputError(f"{checkpoint}: not the checkpoint of a restorer")
        with torch.random.fork_rng(devices=[]):
            self.network = RestorationNetwork(len(weights["stem.bias"])).eval()
        if misfit := describe_misfit(self.network.state_dict(), weights):
            raise InputError(f"{checkpoint} does not fit the restorer: {misfit}")
        self.network.load_state_dict(weights)
        self.network.to(device)
        self.device, self.identity = device, file_digest(locate(checkpoint))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        images = images.to(self.device)
        restored = self.network(images[:, :3] / 255).mul_(255).round_().clamp_(0, 255).to(torch.uint8)
        return torch.cat([restored, images[:, 3:]], 1).contiguous()
