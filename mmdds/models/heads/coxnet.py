"""COXNet's head: GFL's, with a centerness branch that is trained but takes no part in scoring."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule, Scale
from mmdet.registry import MODELS, TASK_UTILS
from mmdet.structures import DetDataSample
from mmdet.utils import reduce_mean
from torch import Tensor, nn

from mmdds.models.heads.batched import BatchedHead, Targets, in_ignored_regions
from mmdds.ops.boxes import iou_and_giou
from mmdds.ops.detections import take_rows
from mmdds.ops.transfer import upload


@MODELS.register_module()
class COXNetHead(BatchedHead):
    """Shared by all levels, with one anchor at the top-left corner of each cell.

    Its losses are computed for all anchors and masked, so that nothing waits for the number of positives.
    `excuse_ignored` leaves anchors in ignore regions out of the class loss; as published, they are background.
    """

    def __init__(
        self,
        num_classes: int,
        channels: int = 256,
        stacked_convs: int = 4,
        strides: Sequence[int] = (8, 16, 32, 64),
        reg_max: int = 16,
        excuse_ignored: bool = True,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
    ) -> None:
        class_prior = dict(type="Normal", name="gfl_cls", std=0.01, bias=-math.log(99))
        super().__init__(num_classes, test_cfg, dict(type="Normal", layer="Conv2d", std=0.01, override=class_prior))
        self.strides, self.reg_max, self.excuse_ignored = strides, reg_max, excuse_ignored
        self.assigner = TASK_UTILS.build((train_cfg or {}).get("assigner", dict(type="GeoShapeAssigner")))
        norm = dict(type="GN", num_groups=min(32, channels // 4))
        self.cls_convs, self.reg_convs = (
            nn.Sequential(*(ConvModule(channels, channels, 3, padding=1, norm_cfg=norm) for _ in range(stacked_convs)))
            for _ in range(2)
        )
        self.gfl_cls, self.gfl_reg, self.centerness = (
            nn.Conv2d(channels, n, 3, padding=1) for n in (num_classes, 4 * (reg_max + 1), 1)
        )
        self.scales = nn.ModuleList(Scale(1.0) for _ in strides)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For all N anchors: class logits [B, N, C], side distributions [B, N, 4, reg_max + 1], centerness [B, N]."""
        levels = []
        for feature, scale in zip(features, self.scales, strict=True):
            shape = self.reg_convs(feature)
            maps = self.gfl_cls(self.cls_convs(feature)), scale(self.gfl_reg(shape).float()), self.centerness(shape)
            levels.append([one.flatten(2).transpose(1, 2).float() for one in maps])
        logits, sides, centerness = (torch.cat(parts, 1) for parts in zip(*levels, strict=True))
        return logits, sides.unflatten(2, (4, -1)), centerness[..., 0]

    def anchors(self, features: Sequence[Tensor]) -> list[Tensor]:
        """(x, y, stride) for each level."""
        levels = []
        for feature, stride in zip(features, self.strides, strict=True):
            y, x = torch.meshgrid(
                [torch.arange(side, device=feature.device) for side in feature.shape[2:]], indexing="ij"
            )
            levels.append(torch.stack([x, y, torch.ones_like(x)], 2).flatten(0, 1) * float(stride))
        return levels

    def _decode(self, sides: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """The expected side distances in strides, and the boxes."""
        distances = (sides.softmax(3) * torch.arange(self.reg_max + 1, device=sides.device)).sum(3)
        reach = distances * anchors[:, 2:]
        return distances, torch.cat([anchors[:, :2] - reach[..., :2], anchors[:, :2] + reach[..., 2:]], 2)

    def candidates(self, features: Sequence[Tensor], input_shape: Sequence[int]) -> Tensor:
        (logits, sides, _), anchors = self(features), self.anchors(features)
        sizes, found = list(map(len, anchors)), []
        boxes = self._decode(sides, torch.cat(anchors))[1]
        for level_logits, level_boxes in zip(logits.split(sizes, 1), boxes.split(sizes, 1), strict=True):
            top, best = level_logits.flatten(1).topk(min(self.test_cfg.get("nms_pre", 1000), level_logits[0].numel()))
            facts = torch.stack([top.sigmoid(), (best % self.num_classes).float()], 2)
            found.append(torch.cat([take_rows(level_boxes, best // self.num_classes), facts], 2))
        return torch.cat(found, 1)

    def loss_by_outputs(
        self, outputs: Sequence[Tensor], features: Sequence[Tensor], targets: Targets, samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        (logits, sides, centerness), levels = outputs, self.anchors(features)
        anchors, scores = torch.cat(levels), logits.sigmoid()
        centres, strides = anchors[:, :2], anchors[:, 2:]
        distances, predicted = self._decode(sides, anchors)
        valid = (centres < upload([list(sample.pad_shape[1::-1]) for sample in samples], logits.device)[:, None]).all(2)
        assigned = self.assigner.assign(anchors, list(map(len, levels)), valid, scores, distances, *targets[:3])
        positive, index = assigned >= 0, assigned.clamp(min=0)
        boxes, labels = take_rows(targets.boxes, index), targets.labels.gather(1, index)
        if self.excuse_ignored and any((ignored := Targets.gather(samples, logits.device, "ignored_instances")).counts):
            points = torch.cat([centres - 0.5, centres + 0.5], 1)
            valid = valid & (positive | ~in_ignored_regions(points, ignored.boxes))

        confidence = scores.detach().amax(2) * positive
        positives, total_confidence = reduce_mean(
            torch.stack([positive.sum(1).clamp(min=1).sum(), confidence.sum()])
        ).clamp(min=1)
        iou, giou = iou_and_giou(predicted, boxes)
        quality = torch.zeros_like(logits).scatter_(2, labels[..., None], (iou.detach() * positive)[..., None])
        focal = F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (quality - scores).square()

        gaps = torch.cat([centres - boxes[..., :2], boxes[..., 2:] - centres], 2)
        wanted = (gaps / strides).clamp(0, self.reg_max - 0.1)
        shares = (1 - (wanted[..., None] - torch.arange(self.reg_max + 1, device=logits.device)).abs()).clamp(min=0)
        distribution = -(sides.log_softmax(3) * shares).sum((2, 3))
        centred = F.binary_cross_entropy_with_logits(centerness, centerness_target(gaps), reduction="none")
        return dict(
            loss_cls=(focal.sum(2) * valid).sum() / positives,
            loss_bbox=2 * ((1 - giou) * confidence).sum() / total_confidence,
            loss_dfl=0.25 / 4 * (distribution * confidence).sum() / total_confidence,
            loss_centerness=(centred * positive).sum() / positives,
        )


def centerness_target(gaps: Tensor) -> Tensor:
    """From an anchor's distances [..., 4] to the left, top, right and bottom sides, in pixels."""
    near, far = gaps[..., :2], gaps[..., 2:]
    balance = torch.minimum(near, far).sum(-1) / gaps.sum(-1).clamp(min=1e-6)
    return (balance * torch.exp(-((near - far) / 2).square().sum(-1) / 2)).clamp(0, 1)
