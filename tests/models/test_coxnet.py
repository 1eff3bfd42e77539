import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmdet.models.losses import DistributionFocalLoss, GIoULoss, QualityFocalLoss
from mmdet.structures.bbox import bbox_overlaps

from mmdds.cli import main
from mmdds.models.assigners.geoshape import GeoShapeAssigner, geoshape_similarity
from mmdds.models.fusion.dasr import AdaptiveAlignment
from mmdds.models.fusion.tds import TDS
from mmdds.models.heads.batched import Targets
from mmdds.models.heads.coxnet import COXNetHead, centerness_target
from mmdds.models.losses.coxnet import fusion_kl_loss, relevance_loss
from mmdds.ops.boxes import corners_to_centres
from mmdds.ops.heatmaps import centre_heatmap
from mmdds.ops.wavelets import Bands, dwt2, idwt2
from tests.references import data_sample, random_boxes, random_model

BASELINE, SMALL, SHAPE = "coxnet_r50_fpn_1x_rgbtdroneperson", "coxnet_tds_r18_cpu_msrs", (96, 128)
seeds = st.integers(0, 2**31)


def scene(seed):
    """Two images' objects, the second image having fewer; some run off the edge."""
    generator = torch.Generator().manual_seed(seed)
    boxes = [random_boxes(generator, count, 110, 70) for count in (6, seed % 4)]
    samples = [data_sample(rows, torch.arange(len(rows)) % 2, SHAPE) for rows in boxes]
    torch.manual_seed(seed)
    return boxes, samples, Targets.gather(samples, torch.device("cpu"))


@pytest.mark.parametrize(
    ("config", "options", "expected"),
    [
        (BASELINE, {}, 71_335_628),
        (BASELINE, {"model.share_stem_norm": False}, 71_335_628 + 128),
        ("coxnet_tds_r50_fpn_1x_rgbtdroneperson", {}, 71_335_628 + 940_583),
        ("coxnet_star_r50_fpn_1x_rgbtdroneperson", {}, 75_953_965),
    ],
)
def test_parameter_counts_and_freezing(config, options, expected):
    model = random_model(config, options)[0].train()
    assert sum(parameter.numel() for parameter in model.parameters()) == expected
    assert model.thermal_backbone.conv1.weight.requires_grad and not model.backbone.conv1.weight.requires_grad


def test_values_worked_out_by_hand():
    similarity = geoshape_similarity(torch.tensor([104.0, 96, 64, 64]), torch.tensor([102.0, 98, 9, 14]))
    assert similarity.item() == pytest.approx(0.37532, abs=1e-5)
    assert centerness_target(torch.tensor([3.0, 4, 5, 4])).item() == pytest.approx(7 / 16 * math.exp(-0.5))


def test_tds_applies_its_formula_and_can_be_knocked_out():
    tds, thermal = TDS(8, knockout=True), torch.randn(2, 8, 5, 7)
    for parameter in tds.parameters():
        parameter.data.normal_(0, 0.3)
    refined, relevance = tds(thermal)
    low, *details = dwt2(thermal)
    centred = relevance - relevance.mean((2, 3), keepdim=True)
    gated = (band * s * (1 + k * centred) for band, s, k in zip(details, tds.s, tds.k, strict=True))
    torch.testing.assert_close(refined, idwt2(Bands(low, *gated), (5, 7)))
    assert torch.equal(tds.eval()(thermal)[0], thermal)


@pytest.mark.parametrize("align_corners", [True, False])
def test_alignment_at_zero_offset(align_corners):
    alignment, maps = AdaptiveAlignment(4, 3, align_corners), torch.randn(2, 8, 5, 7)
    alignment.offsets[-1].weight.data.zero_()
    grid = F.affine_grid(torch.eye(2, 3).expand(2, 2, 3), maps.shape, align_corners=False)
    expected = F.grid_sample(maps, grid, align_corners=True) if align_corners else maps
    torch.testing.assert_close(alignment(*maps.chunk(2, 1)), alignment.join(expected))


def test_the_preflight_fails_when_tds_is_broken(monkeypatch):
    assert main(["check-tds", "--config", SMALL]) == 0
    forward = TDS.forward
    for broken in (lambda refined, r: (refined + 1, r), lambda refined, r: (refined.detach(), r)):
        monkeypatch.setattr(TDS, "forward", lambda *arguments, broken=broken: broken(*forward(*arguments)))
        assert main(["check-tds", "--config", SMALL]) == 1


@given(seeds)
def test_the_kl_loss_equals_a_plain_loop(seed):
    (boxes, _, targets), (fused, thermal), total = scene(seed), torch.randn(2, 2, 5, 12, 16), 0
    for image, rows in enumerate(boxes):
        for x, y, w, h in corners_to_centres(rows).tolist():
            x1, x2 = (min(int(max(x + side * 0.75 * w, 0) / 8), 15) for side in (-1, 1))
            y1, y2 = (min(int(max(y + side * 0.75 * h, 0) / 8), 11) for side in (-1, 1))
            q, p = (maps[image, :, y1:y2, x1:x2] for maps in (fused, thermal))
            total += F.kl_div(q.log_softmax(0), p.softmax(0), reduction="batchmean")
    assert fusion_kl_loss(fused, thermal, targets.boxes, targets.used, SHAPE).item() == pytest.approx(
        float(total) / 2, rel=1e-4
    )


@given(seeds, st.sampled_from([0.5, 1.0]))
def test_the_relevance_loss_equals_a_plain_loop(seed, least):
    (boxes, _, targets), relevance, losses = scene(seed), torch.rand(2, 1, 6, 8), []
    for rows, p in zip(boxes, relevance[:, 0].clamp(1e-4, 1 - 1e-4), strict=True):
        target = torch.zeros(6, 8)
        for x, y, w, h in (corners_to_centres(rows) / 16).tolist():
            u, v, sigma = min(round(x), 7), min(round(y), 5), max(least, max(w, h) / 3)
            for row, column in torch.cartesian_prod(torch.arange(6), torch.arange(8)).tolist():
                if max(abs(column - u), abs(row - v)) <= int(3 * sigma) + 1:
                    value = math.exp(-((column - u) ** 2 + (row - v) ** 2) / (2 * sigma**2))
                    target[row, column] = max(target[row, column], value)
        peak = target >= 0.999
        total = ((1 - p) ** 2 * p.log())[peak].sum() + ((1 - target) ** 4 * p**2 * (1 - p).log())[~peak].sum()
        losses += [-total / max(peak.sum(), 1)] if len(rows) else []
    assert relevance_loss(relevance, targets.boxes, targets.used, SHAPE, least).item() == pytest.approx(
        float(sum(losses)) / len(losses), rel=1e-4
    )


def test_a_person_in_the_last_half_cell_gets_a_peak():
    corner = torch.tensor([[[122.0, 86, 128, 96]]])  # its centre is at cell (7.8, 5.7), which rounds off the grid
    target = centre_heatmap(corner, torch.tensor([[True]]), SHAPE, (6, 8), 1.0)[0]
    assert target[4:, 6:].flatten().tolist() == pytest.approx([math.exp(-1), math.exp(-0.5), math.exp(-0.5), 1])


def plain_assignment(levels, scores, distances, boxes, mode):
    anchors, owner, owner_quality = torch.cat(levels), {}, {}
    for number, box in enumerate(boxes):
        true, candidates, start = corners_to_centres(box), [], 0
        for level in levels:
            candidates += (start + (level[:, :2] - true[:2]).norm(dim=1).argsort()[:9]).tolist()
            start += len(level)
        qualities, inside = [], []
        for index in candidates:
            (x, y, stride), (left, top, right, bottom) = anchors[index].tolist(), distances[index].tolist()
            side = 8 * stride
            predicted = (
                x + 0.1 * left * side,
                y + 0.1 * top * side,
                side * math.exp(0.2 * right),
                side * math.exp(0.2 * bottom),
            )
            if mode == "distances":
                predicted = (
                    x + (right - left) * stride / 2,
                    y + (bottom - top) * stride / 2,
                    (left + right) * stride,
                    (top + bottom) * stride,
                )
            shape = max(geoshape_similarity(torch.tensor(one), true) for one in ((x, y, side, side), predicted))
            qualities.append(scores[index, number % 2] ** 0.2 * shape**0.8)
            inside.append(
                any(min(a - box[0], box[2] - a, b - box[1], box[3] - b) > 0.01 for a, b in ((x, y), predicted[:2]))
            )
        threshold = sum(torch.std_mean(torch.stack(qualities)))
        for index, quality, is_inside in zip(candidates, qualities, inside, strict=True):
            if quality >= threshold and is_inside and quality > owner_quality.get(index, -1):
                owner[index], owner_quality[index] = number, quality
    return [owner.get(index, -1) for index in range(len(anchors))]


@given(seeds, st.sampled_from(["deltas", "distances"]))
def test_assignment_and_head_losses_equal_plain_versions(seed, mode):
    boxes, samples, targets = scene(seed)
    head = COXNetHead(2, 8, 1, (8, 16, 64), train_cfg=dict(assigner=dict(type=GeoShapeAssigner, predicted_boxes=mode)))
    features = [torch.zeros(2, 8, -(-96 // stride), 128 // stride) for stride in head.strides]
    anchors = torch.cat(levels := head.anchors(features))
    logits, sides = torch.randn(2, len(anchors), 2), torch.randn(2, len(anchors), 4, 17) - torch.arange(17) / 2
    distances, centerness = sides.softmax(3) @ torch.arange(17.0), torch.randn(2, len(anchors))
    assigned = torch.tensor(
        [plain_assignment(levels, *one, mode) for one in zip(logits.sigmoid(), distances, boxes, strict=True)]
    )
    image, index = (assigned >= 0).nonzero(as_tuple=True)
    true, centres, strides = targets.boxes[image, assigned[image, index]], anchors[index, :2], anchors[index, 2:]
    predicted = centres.repeat(1, 2) + distances[image, index] * strides * torch.tensor([-1, -1, 1, 1])
    gaps, weight = (true - centres.repeat(1, 2)) * torch.tensor([-1, -1, 1, 1]), logits[image, index].sigmoid().amax(1)
    labels, quality = torch.full(assigned.shape, 2), torch.zeros(assigned.shape)
    labels[image, index], quality[image, index] = (
        assigned[image, index] % 2,
        bbox_overlaps(predicted, true, is_aligned=True),
    )
    count, total = (assigned >= 0).sum(1).clamp(min=1).sum(), weight.sum().clamp(min=1)
    wanted = (gaps / strides).clamp(0, 15.9).flatten()
    expected = dict(
        loss_cls=QualityFocalLoss()(logits.flatten(0, 1), (labels.flatten(), quality.flatten()), avg_factor=count),
        loss_bbox=GIoULoss(loss_weight=2)(predicted, true, weight, total),
        loss_dfl=DistributionFocalLoss(loss_weight=0.25)(
            sides[image, index].flatten(0, 1), wanted, weight.repeat_interleave(4), 4 * total
        ),
        loss_centerness=F.binary_cross_entropy_with_logits(
            centerness[image, index], centerness_target(gaps), reduction="sum"
        )
        / count,
    )
    torch.testing.assert_close(
        head.loss_by_outputs((logits, sides, centerness), features, targets, samples), expected, rtol=1e-4, atol=1e-5
    )


def test_the_losses_never_read_a_value_back():
    """Tensors on the meta device have no values, so anything that would wait for a GPU fails on them."""
    model = random_model(SMALL, {"model.bbox_head.num_classes": 2, "model.bbox_head.excuse_ignored": True})[0].to(
        "meta"
    )
    samples = [sample.to("meta") for sample in (*scene(0)[1], data_sample([], [], SHAPE, ignored=[[0, 0, 9, 9]]))]
    losses = model.loss(torch.zeros(3, 6, *SHAPE, device="meta"), samples)
    assert losses.keys() == {"loss_cls", "loss_bbox", "loss_dfl", "loss_centerness", "wf_loss", "tdr_loss"}


@pytest.mark.parametrize("options", [{}, {"model.wavelet": "db2", "model.aam_align_corners": False}])
def test_any_size_and_a_batch_without_objects(options, device):
    model = random_model(SMALL, options)[0].to(device)
    samples = [data_sample([], [], (75, 101)).to(device) for _ in range(2)]
    losses = model.loss(torch.randn(2, 6, 75, 101, device=device), samples)
    sum(losses.values()).backward()
    assert losses["loss_cls"] > 0 == losses["tdr_loss"] == losses["loss_bbox"]
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)
