import math

import pytest
import torch
from mmdet.registry import MODELS

from mmdds.models.backbones.vres import SpatialAttention, Stage, VRes
from mmdds.models.heads.vres import VResHead
from tests.references import data_sample


def sample(boxes, labels, ignored=()):
    result = data_sample(boxes, labels, (64, 128), ignored)
    result.set_metainfo(dict(scale_factor=(2, 2)))
    return result


def head_giving(logits):
    head = VResHead(2, 4)
    head.logits = lambda features: logits
    return head


@pytest.mark.parametrize(("mid_scale", "expected"), [(16, 743_103), (32, 2_962_105)])
def test_parameter_count(mid_scale, expected):
    backbone = VRes(mid_scale)
    parameters = [*backbone.parameters(), *VResHead(1, backbone.out_channels).parameters()]
    assert sum(parameter.numel() for parameter in parameters) == expected
    assert backbone(torch.zeros(1, 3, 70, 33))[0].shape[2:] == (3, 2)


def test_attention_equals_the_explicit_matrix():
    attention, features = SpatialAttention(5), torch.randn(2, 5, 3, 4)
    query, key, value = attention.query_key_value(features.flatten(2).mT).chunk(3, -1)
    expected = features + ((query @ key.mT / math.sqrt(5)).softmax(-1) @ value).mT.view(2, 5, 3, 4)
    torch.testing.assert_close(attention(features), expected)


def test_a_cell_decodes_with_height_before_width():
    logits = torch.full((1, 7, 2, 4), -20.0)
    logits[0, :, 1, 2] = torch.tensor([0.8, 0.25, 0.5, 0.25, 0.5, 0.5, 0.9]).logit()
    (found,) = head_giving(logits).predict(None, [sample([], [])], rescale=True)
    assert found.bboxes.tolist() == [pytest.approx([20, 20, 52, 28])]
    assert (found.labels.tolist(), found.scores.tolist()) == ([1], [pytest.approx(0.72)])


def test_losses_worked_out_by_hand():
    logits = torch.zeros(1, 7, 2, 4)  # every cell predicts a 64x32 box at its centre
    logits[0, 5] = math.log(3)
    # The last box shares a cell with the first and is larger, so it is left out.
    boxes = [[16.0, 0, 80, 32], [64, 32, 96, 64], [96, 32, 128, 64], [8, 0, 88, 40]]
    losses = head_giving(logits).loss(None, [sample(boxes, [0, 0, 1, 1], ignored=[[0.0, 32, 64, 64]])])
    assert losses["loss_exist"] == pytest.approx(6 * math.log(2) / 3)
    assert losses["loss_cls"] == pytest.approx((2 * 0.75 * math.log(4 / 3) + 1.5 * math.log(4)) / 3)
    assert losses["loss_bbox"] == pytest.approx((0 + 1 / 3 + 1 / 3) / 3)
    assert head_giving(logits).loss(None, [sample([], [])])["loss_bbox"] == 0


def test_the_registered_loss_follows_mmdetections_conventions():
    loss = MODELS.build(dict(type="NegativeIoULoss", loss_weight=2))
    pred, target = torch.tensor([[0.0, 0, 2, 2], [3, 0, 5, 2]]), torch.tensor([[1.0, 0, 3, 2], [0, 0, 2, 2]])
    assert loss(pred, target, reduction_override="none").tolist() == [1, 3]
    assert loss(pred, target) == 2
    assert loss(pred, target, torch.tensor([[0.0] * 4, [1] * 4]), avg_factor=3) == pytest.approx(1)
    assert loss(pred, target, torch.zeros(2)) == 0


def test_a_stages_gradient_is_the_same_on_every_device(device):
    torch.manual_seed(0)
    stage, features, upstream = Stage(8, 1, True).double(), torch.randn(2, 8, 9, 10).double(), torch.randn(2, 12, 5, 5)
    gradients = []
    for place, layout in (("cpu", torch.contiguous_format), (device, torch.channels_last)):
        leaf = features.to(place, memory_format=layout).detach().requires_grad_()
        gradients.append(torch.autograd.grad((stage.to(place)(leaf) * upstream.to(place)).sum(), leaf)[0].cpu())
    torch.testing.assert_close(*gradients)
