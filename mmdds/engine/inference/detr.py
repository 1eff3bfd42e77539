"""Decoding MMDetection's DETR for a whole batch at once."""

from collections.abc import Sequence

import torch
from mmdet.models import DETR, BaseDetector, DETRHead
from mmdet.structures import DetDataSample
from torch import Tensor

from mmdds.ops.boxes import centres_to_corners
from mmdds.ops.detections import take_rows
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import upload


class DETRDecoder:
    """Gives DETR's transformer and head the `candidates` and `select` of a `BatchedHead`."""

    def __init__(self, model: DETR) -> None:
        self.model = model

    @staticmethod
    def suits(model: BaseDetector) -> bool:
        """It uses no masks, so the images must not be padded."""
        is_stock = type(model) is DETR and type(model.bbox_head) is DETRHead
        is_padded = getattr(model.data_preprocessor, "pad_size_divisor", 1) > 1
        return is_stock and not model.bbox_head.loss_cls.use_sigmoid and not is_padded

    def candidates(self, features: Sequence[Tensor], input_shape: Sequence[int]) -> Tensor:
        height, width = input_shape
        sample = DetDataSample(metainfo=dict(batch_input_shape=(height, width), img_shape=(height, width)))
        hidden = self.model.forward_transformer(features, [sample])["hidden_states"][-1]
        with no_autocast(hidden.device):
            logits, boxes = self.model.bbox_head(hidden.float())
            scores, labels = logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
            corners = centres_to_corners(boxes).clamp_(0, 1) * upload([width, height] * 2, hidden.device)
            return torch.cat([corners, scores, labels], 2)

    def select(self, candidates: Tensor, image_shapes: Tensor) -> Tensor:
        best = candidates[..., 4].argsort(dim=1, descending=True)
        return take_rows(candidates, best[:, : self.model.test_cfg.get("max_per_img")])
