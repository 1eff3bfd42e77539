"""A restorer as a pipeline step."""

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdds.engine.restoration import LoadedRestorer
from mmdds.ops.channels import from_bgr, to_bgr
from mmdds.ops.transfer import pick_device


@TRANSFORMS.register_module()
class Restore(BaseTransform):
    """Reads and writes `img` (8-bit BGR). It uses the GPU only in a data loader without workers."""

    def __init__(self, checkpoint: str) -> None:
        self.checkpoint, self.restorer = checkpoint, LoadedRestorer(checkpoint, torch.device("cpu"))

    def transform(self, results: dict) -> dict:
        device = pick_device("cpu" if torch.utils.data.get_worker_info() else None)
        if device != self.restorer.device:
            self.restorer = LoadedRestorer(self.checkpoint, device)
        image = results["img"]
        results["img"] = to_bgr(self.restorer(from_bgr(image.astype(np.uint8)))).astype(image.dtype, copy=False)
        return results
