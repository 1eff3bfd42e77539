"""RT-DETRv2's head: query selection, the decoder, and their losses."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import torch
import torch.nn.functional as F
from mmdet.models.layers import MLP, inverse_sigmoid
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.utils import reduce_mean
from torch import Tensor, nn

from mmdds.models.heads.batched import BatchedHead, Targets, in_ignored_regions
from mmdds.models.layers.convolution import conv_norm
from mmdds.models.layers.denoising import denoising_queries, group_count, visibility
from mmdds.models.layers.rtdetr_decoder import DecoderLayer, anchor_logits
from mmdds.models.losses.set_prediction import hungarian_match, set_losses
from mmdds.ops.boxes import centres_to_corners, corners_to_centres
from mmdds.ops.detections import take_rows
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import upload


@MODELS.register_module()
class RTDETRHead(BatchedHead):
    """Turns the encoder's maps into `num_queries` boxes, with no NMS.

    Args:
        num_points: the sampling points of each attention head, on each level.
        discrete: sample the nearest pixel, for runtimes without grid sampling.
        num_denoising: about this many noised copies of the objects are added in training; 0 for none.
        loss_weights, match_costs: for the class, L1 and GIoU terms.
        excuse_ignored: do not count a query inside an ignore region as background. The COCO recipe does count it.
    """

    clips_boxes = False

    def __init__(
        self,
        num_classes: int,
        channels: int = 256,
        num_layers: int = 6,
        num_queries: int = 300,
        num_heads: int = 8,
        feedforward_channels: int = 1024,
        num_points: Sequence[int] = (4, 4, 4),
        discrete: bool = False,
        num_denoising: int = 100,
        label_noise: float = 0.5,
        box_noise: float = 1.0,
        loss_weights: Sequence[float] = (1.0, 5.0, 2.0),
        match_costs: Sequence[float] = (2.0, 5.0, 2.0),
        excuse_ignored: bool = True,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(num_classes, dict(max_per_img=300) | (test_cfg or {}), init_cfg)
        self.num_queries, self.num_denoising, self.noise = num_queries, num_denoising, (label_noise, box_noise)
        self.loss_weights, self.match_costs, self.excuse_ignored = list(loss_weights), match_costs, excuse_ignored

        def score_head() -> nn.Linear:
            head = nn.Linear(channels, num_classes)
            nn.init.constant_(head.bias, -math.log(99))
            return head

        def box_head() -> MLP:
            head = MLP(channels, channels, 4, 3)
            for parameter in head.layers[-1].parameters():
                nn.init.zeros_(parameter)
            return head

        layer = DecoderLayer(channels, num_heads, feedforward_channels, num_points, discrete)
        self.input_proj = nn.ModuleList(conv_norm(channels, channels, 1) for _ in num_points)
        self.enc_proj, self.enc_norm = nn.Linear(channels, channels), nn.LayerNorm(channels)
        self.enc_score_head, self.enc_bbox_head = score_head(), box_head()
        self.layers = nn.ModuleList(deepcopy(layer) for _ in range(num_layers))
        self.dec_score_head = nn.ModuleList(score_head() for _ in range(num_layers))
        self.dec_bbox_head = nn.ModuleList(box_head() for _ in range(num_layers))
        self.query_pos_head = MLP(4, 2 * channels, channels, 2)
        self.denoising_class_embed = nn.Embedding(num_classes + 1, channels, padding_idx=num_classes)
        self.denoising_class_embed.requires_grad_(num_denoising > 0)
        for module in (self.enc_proj, *self.query_pos_head.layers, *self.input_proj.modules()):
            if isinstance(module, nn.Linear | nn.Conv2d):
                nn.init.xavier_uniform_(module.weight)

    def forward(self, features: Sequence[Tensor], *denoising: Tensor) -> tuple[Tensor, ...]:
        """Logits [layers, B, S + Q, classes] and boxes of every layer, then those of the selected proposals [B, Q].

        `denoising` is empty, or the fields of `Denoising`.
        """
        memory, shapes = self._flatten(features)
        content, proposal_logits, box_logits = self._select(memory, shapes)
        queries, start, visible = content.detach(), box_logits.detach(), None
        if denoising:
            labels, noised, group = denoising
            # A product with one-hot rows has a quicker backward pass than a look-up, which sorts.
            chosen = labels[..., None] == torch.arange(self.num_classes, device=labels.device)
            embedded = (chosen.float() @ self.denoising_class_embed.weight[:-1]).to(queries.dtype)
            visible = visibility(group, queries.shape[1])
            queries, start = torch.cat([embedded, queries], 1), torch.cat([noised, start], 1)
        states, boxes = zip(*self._decode(queries, start.sigmoid(), memory, shapes, visible), strict=True)
        logits = [head(state).float() for head, state in zip(self.dec_score_head, states, strict=True)]
        return torch.stack(logits), torch.stack(boxes), proposal_logits.float(), box_logits.sigmoid()

    def _flatten(self, features: Sequence[Tensor]) -> tuple[Tensor, list[tuple[int, int]]]:
        maps = [project(feature) for project, feature in zip(self.input_proj, features, strict=True)]
        return torch.cat([m.flatten(2).transpose(1, 2) for m in maps], 1), [(m.shape[2], m.shape[3]) for m in maps]

    def _select(self, memory: Tensor, shapes: list[tuple[int, int]]) -> tuple[Tensor, Tensor, Tensor]:
        """The best tokens' content, class logits and box logits."""
        anchors, valid = anchor_logits(shapes, memory.device)
        # Only the chosen tokens reach a loss, so the pass over all of them needs no gradient, nor float32.
        with torch.no_grad():
            projected, norm = self.enc_proj(memory), self.enc_norm
            with no_autocast(memory.device):
                normalised = F.layer_norm(
                    projected, norm.normalized_shape, norm.weight.to(projected), norm.bias.to(projected)
                )
            scores = self.enc_score_head(normalised).amax(2).masked_fill(~valid[:, 0], -math.inf)
            best = scores.topk(min(self.num_queries, memory.shape[1])).indices
        content = self.enc_norm(self.enc_proj(take_rows(memory, best)))
        return content, self.enc_score_head(content), self.enc_bbox_head(content) + anchors[best]

    def _decode(
        self, x: Tensor, boxes: Tensor, memory: Tensor, shapes: list[tuple[int, int]], visible: Tensor | None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's state and boxes. The boxes pass their gradient back one layer, and no further."""
        for layer, box_head in zip(self.layers, self.dec_bbox_head, strict=True):
            reference = boxes.detach()
            x = layer(x, self.query_pos_head(reference), reference, memory, shapes, visible)
            step = box_head(x)
            refined = (step + inverse_sigmoid(reference)).sigmoid()
            yield x, (step + inverse_sigmoid(boxes)).sigmoid() if boxes.requires_grad else refined
            boxes = refined

    def candidates(self, features: Sequence[Tensor], input_shape: Sequence[int]) -> Tensor:
        memory, shapes = self._flatten(features)
        content, _, box_logits = self._select(memory, shapes)
        *_, (state, boxes) = self._decode(content, box_logits.sigmoid(), memory, shapes, None)
        probabilities = self.dec_score_head[-1](state).float().sigmoid().flatten(1)
        scores, best = probabilities.topk(min(self.test_cfg["max_per_img"], probabilities.shape[1]))
        x1, y1, x2, y2 = centres_to_corners(take_rows(boxes, best // self.num_classes)).unbind(2)
        height, width = input_shape
        return torch.stack(
            [x1 * width, y1 * height, x2 * width, y2 * height, scores, (best % self.num_classes).float()], 2
        )

    def loss(self, features: Sequence[Tensor], batch_data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        return self.loss_of(lambda *denoising: self(features, *denoising), batch_data_samples, features[0].device)

    def loss_of(
        self, run: Callable[..., Sequence[Tensor]], samples: Sequence[DetDataSample], device: torch.device
    ) -> dict[str, Tensor]:
        """`run` maps the denoising tensors to the outputs of `forward`. Each term is summed over the outputs."""
        height, width = samples[0].batch_input_shape
        targets, size = Targets.gather(samples, device), upload([float(width), float(height)] * 2, device)
        true_boxes = corners_to_centres(targets.boxes / size)
        groups, denoising = group_count(max(targets.counts), self.num_denoising), ()
        if self.num_denoising:
            objects = true_boxes, targets.labels, targets.used
            denoising = denoising_queries(*objects, groups, 2 * self.num_denoising, self.num_classes, *self.noise)  # type: ignore[assignment]
        layer_logits, layer_boxes, proposal_logits, proposal_boxes = run(*denoising)

        with no_autocast(device):
            count = reduce_mean(targets.used.sum().float()).clamp(min=1)
            weights = upload(self.loss_weights, device) / count
            selected = slice(-proposal_logits.shape[1], None)
            logits = torch.cat([layer_logits[:, :, selected], proposal_logits[None]])
            boxes = torch.cat([layer_boxes[:, :, selected], proposal_boxes[None]])
            losses: dict[str, Tensor] = {}
            if denoising:  # queued first, so that the device has work while the host matches
                terms = (
                    _denoising_losses(layer_logits, layer_boxes, true_boxes, targets, groups).sum(1) * weights / groups
                )
                losses.update(zip(("dn_loss_cls", "dn_loss_bbox", "dn_loss_iou"), terms, strict=True))
            excused, ignored = None, Targets.gather(samples, device, "ignored_instances")
            if self.excuse_ignored and any(ignored.counts):
                excused = in_ignored_regions(centres_to_corners(boxes.detach()), ignored.boxes / size)
            matched = hungarian_match(logits, boxes, true_boxes, targets.labels, targets.counts, self.match_costs)
            terms = set_losses(logits, boxes, matched, true_boxes, targets.labels, excused).sum(1) * weights
        return dict(zip(("loss_cls", "loss_bbox", "loss_iou"), terms, strict=True)) | losses


def _denoising_losses(logits: Tensor, boxes: Tensor, true_boxes: Tensor, targets: Targets, groups: int) -> Tensor:
    """Each group's first K slots answer for the K objects, with no matching."""
    most = targets.used.shape[1]
    positives = torch.arange(2 * most * groups, device=logits.device).view(groups, 2, most)[:, 0].flatten()
    matched = positives.where(targets.used.repeat(1, groups), -1).expand(len(logits), -1, -1)
    slots = slice(2 * most * groups)
    return set_losses(
        logits[:, :, slots],
        boxes[:, :, slots],
        matched,
        true_boxes.repeat(1, groups, 1),
        targets.labels.repeat(1, groups),
    )
