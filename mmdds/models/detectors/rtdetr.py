"""RT-DETRv2 (Zhao et al., 2024; Lv et al., 2024)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.logging import MessageHub
from torch import Tensor, nn

from mmdds.errors import InputError
from mmdds.models.detectors.graphable import GraphableDetector
from mmdds.ops.transfer import upload


@MODELS.register_module()
class RTDETR(GraphableDetector):
    """`PResNet`, `HybridEncoder` and `RTDETRHead`. It takes any size whose sides are multiples of 32."""

    def __init__(self, **single_stage: Any) -> None:
        super().__init__(**single_stage)
        self.to(memory_format=torch.channels_last)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        height, width = batch_inputs.shape[2:]
        if height % 32 or width % 32:
            raise InputError(f"RT-DETR needs sides that are multiples of 32, not {width}x{height}")
        return super().extract_feat(batch_inputs.contiguous(memory_format=torch.channels_last))

    def network(self, images: Tensor, *extra: Tensor) -> tuple[Tensor, ...]:
        return self.bbox_head(self.extract_feat(images), *extra)

    def loss(self, batch_inputs: Tensor, batch_data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        return self.bbox_head.loss_of(partial(self.run_network, batch_inputs), batch_data_samples, batch_inputs.device)


@MODELS.register_module()
class BatchRandomSquareResize(nn.Module):
    """A batch augmentation: resize by nearest neighbour to a side drawn from `sides`, until `stop_epoch` (from 0)."""

    def __init__(self, sides: Sequence[int], stop_epoch: int) -> None:
        super().__init__()
        self.sides, self.stop_epoch = sides, stop_epoch

    def forward(self, inputs: Tensor, samples: list[DetDataSample]) -> tuple[Tensor, list[DetDataSample]]:
        if (MessageHub.get_current_instance().get_info("epoch") or 0) >= self.stop_epoch:
            return inputs, samples
        side = self.sides[int(torch.randint(len(self.sides), ()))]
        factors = upload([side / inputs.shape[3], side / inputs.shape[2]] * 2, inputs.device)
        for sample in samples:
            sample.set_metainfo(dict.fromkeys(("img_shape", "pad_shape", "batch_input_shape"), (side, side)))
            for instances in (sample.gt_instances, sample.get("ignored_instances")):
                if instances:
                    instances.bboxes = instances.bboxes * factors
        return F.interpolate(inputs, (side, side)), samples
