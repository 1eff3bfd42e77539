"""VRes's grid head."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmdds.models.backbones.vres import conv_block
from mmdds.models.heads.batched import BatchedHead, Targets, in_ignored_regions
from mmdds.ops.boxes import box_area, centres_to_corners
from mmdds.ops.detections import take_rows
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import upload


@MODELS.register_module()
class VResHead(BatchedHead):
    """One box for each grid cell. The cell that holds an object's centre answers for it.

    Args:
        loss_bbox: any MMDetection loss on (x1, y1, x2, y2) boxes, which it is given in pixels.
        size_prior: the boxes' starting size, as a fraction of the image.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        loss_bbox: dict | None = None,
        size_prior: float = 0.5,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(num_classes, dict(score_thr=0.05, nms=dict(iou_threshold=0.5)) | (test_cfg or {}), init_cfg)
        self.hidden = conv_block(in_channels, in_channels)
        self.output = nn.Conv2d(in_channels, 5 + num_classes, 3, padding=1)
        self.loss_bbox = MODELS.build(loss_bbox or dict(type="NegativeIoULoss"))
        size_logit = math.log(size_prior / (1 - size_prior))
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-math.log(99), 0, 0, size_logit, size_logit] + [0] * num_classes))

    def logits(self, features: Sequence[Tensor]) -> Tensor:
        return self.output(self.hidden(features[-1])).float()

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        """[B, 5 + classes, H, W]: exist, x and y in the cell, h and w of the image, then class probabilities."""
        logits = self.logits(features)
        return torch.cat([logits[:, :5].sigmoid(), logits[:, 5:].softmax(1)], 1)

    def candidates(self, features: Sequence[Tensor], input_shape: Sequence[int]) -> Tensor:
        output = self(features)
        probability, label = output[:, 5:].flatten(2).max(1)
        score = output[:, 0].flatten(1) * probability
        return torch.cat([_decode(output[:, 1:5], input_shape), score[..., None], label[..., None].float()], 2)

    def loss(self, features: Sequence[Tensor], batch_data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        logits = self.logits(features)
        with no_autocast(logits.device):
            return self._loss(logits, batch_data_samples)

    def _loss(self, logits: Tensor, samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        input_shape, grid = samples[0].batch_input_shape, logits.shape[2:]
        targets = Targets.gather(samples, logits.device)
        cells, owns = _assign(targets, input_shape, grid)
        count = owns.sum().clamp(min=1)

        exists = logits.new_zeros(len(logits), grid.numel()).scatter_add_(1, cells, owns)
        cell_boxes = _decode(
            logits.new_ones(1, 4, *grid) * upload([0.5, 0.5, 1 / grid[0], 1 / grid[1]], logits.device)[:, None, None],
            input_shape,
        )
        ignored = in_ignored_regions(cell_boxes, Targets.gather(samples, logits.device, "ignored_instances").boxes)
        judged = torch.maximum(exists, (~ignored).float())
        loss_exist = F.binary_cross_entropy_with_logits(logits[:, 0].flatten(1), exists, judged, reduction="sum")

        owns, labels = owns.flatten(), targets.labels.flatten()
        class_logits = take_rows(logits[:, 5:].flatten(2).transpose(1, 2), cells).flatten(0, 1)
        per_class = owns.new_zeros(self.num_classes).scatter_add_(0, labels, owns)
        balance = count / ((per_class > 0).sum() * per_class).clamp(min=1)
        loss_cls = (F.cross_entropy(class_logits, labels, reduction="none") * balance[labels] * owns).sum()

        boxes = take_rows(_decode(logits[:, 1:5].sigmoid(), input_shape), cells).flatten(0, 1)
        loss_bbox = self.loss_bbox(boxes, targets.boxes.flatten(0, 1), owns[:, None].expand(-1, 4), avg_factor=count)
        return dict(loss_exist=loss_exist / count, loss_cls=loss_cls / count, loss_bbox=loss_bbox)


def _decode(geometry: Tensor, input_shape: Sequence[int]) -> Tensor:
    """(x, y, h, w) maps [B, 4, H, W] -> boxes [B, H * W, 4] in pixels."""
    (height, width), (rows, columns) = input_shape, geometry.shape[2:]
    x = (geometry[:, 0] + torch.arange(columns, device=geometry.device)) * (width / columns)
    y = (geometry[:, 1] + torch.arange(rows, device=geometry.device)[:, None]) * (height / rows)
    return centres_to_corners(torch.stack([x, y, geometry[:, 3] * width, geometry[:, 2] * height], -1).flatten(1, 2))


def _assign(targets: Targets, input_shape: Sequence[int], grid: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each object's flat cell index, and 1 where it is the smallest object of its cell: both [B, K]."""
    centres = (targets.boxes[..., :2] + targets.boxes[..., 2:]) / 2
    column = (centres[..., 0] * (grid[1] / input_shape[1])).long().clamp(0, grid[1] - 1)
    row = (centres[..., 1] * (grid[0] / input_shape[0])).long().clamp(0, grid[0] - 1)
    cells = row * grid[1] + column
    rank = box_area(targets.boxes).masked_fill(~targets.used, math.inf).argsort(dim=1, stable=True).argsort(1)
    best = rank.new_full((len(rank), grid[0] * grid[1]), rank.shape[1]).scatter_reduce_(1, cells, rank, "amin")
    return cells, ((best.gather(1, cells) == rank) & targets.used).float()
