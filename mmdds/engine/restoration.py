"""Using a trained restorer."""

import torch
from torch import Tensor

from mmdds.ddsrn.restoration_network import RestorationNetwork
from mmdds.files import PathLike, file_digest
from mmdds.safe_load import frozen_network, locate, read_weights


class LoadedRestorer:
    """Maps uint8 RGB batches to the same. Of an RGB-thermal pair, the visible image is restored."""

    def __init__(self, checkpoint: PathLike, device: torch.device) -> None:
        weights = {key.removeprefix("restorer."): value for key, value in read_weights(checkpoint).items()}
        self.network = frozen_network(RestorationNetwork, "stem.bias", weights, checkpoint, "restorer").to(device)
        self.device, self.identity = device, file_digest(locate(checkpoint))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        images = images.to(self.device)
        restored = self.network(images[:, :3] / 255).mul_(255).round_().clamp_(0, 255).to(torch.uint8)
        return torch.cat([restored, images[:, 3:]], 1).contiguous()
