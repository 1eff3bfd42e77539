"""The image measures that a sweep reports beside DDS."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from mmdds.ddsrn.checkpoint import load_tuned_ddsrn
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.evaluation import image_quality
from mmdds.files import PathLike, file_digest
from mmdds.ops.lpips import fuse_trunk, load_lpips
from mmdds.safe_load import locate

_PIXELS_PER_CALL = {"cpu": 1 << 20, "cuda": 1 << 23}


class _Measure(NamedTuple):
    """`function` compares one reference with several images, which it resizes to `pixels` if that is given."""

    function: Callable[[Tensor, Tensor], Tensor]
    pixels: int | None = None


class Measures:
    def __init__(
        self,
        device: torch.device,
        psnr: bool,
        ssim: bool,
        lpips: str | bool | None,
        lpips_weights: PathLike | None,
        ddsrn: PathLike | None,
    ) -> None:
        self.functions: dict[str, _Measure] = {}
        self.lpips_net = "alex" if lpips is True else lpips or None
        if self.lpips_net:
            network = load_lpips(self.lpips_net, lpips_weights).to(device)
            fuse_trunk(network)
            self.functions["lpips"] = _Measure(
                partial(image_quality.lpips_distance, network), image_quality.LPIPS_SIDE**2
            )
        if ddsrn:
            self.functions["ddsrn"] = _Measure(partial(_predicted_dds, load_tuned_ddsrn(ddsrn, device)))
        if psnr:
            self.functions["psnr"] = _Measure(image_quality.psnr)
        if ssim:
            self.functions["ssim"] = _Measure(image_quality.ssim)
        self.identity = (
            list(self.functions),
            self.lpips_net,
            [file_digest(locate(f)) for f in (lpips_weights, ddsrn) if f],
        )

    def __call__(self, clean: Tensor, degraded: Tensor) -> Tensor:
        """clean [B, C, H, W] and degraded [P, B, C, H, W] -> [P, B, M]. A pair's two images are averaged."""
        result = torch.zeros(*degraded.shape[:2], len(self.functions), device=clean.device)
        for column, (function, pixels) in enumerate(self.functions.values()):
            step = max(1, _PIXELS_PER_CALL.get(clean.device.type, 1) // (pixels or clean.shape[2:].numel()))
            for index, image in enumerate(clean):
                for channels in (slice(start, start + 3) for start in range(0, len(image), 3)):
                    values = [
                        function(image[None, channels], part) for part in degraded[:, index, channels].split(step)
                    ]
                    result[:, index, column] += torch.cat(values) * 3 / len(image)
        return result


def _predicted_dds(network: DDSRNNetwork, reference: Tensor, degraded: Tensor) -> Tensor:
    return network(reference / 255, degraded / 255).score
