import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mmdds
from tests.references import iou, random_boxes

CENTRES = [(0.5, 0.5), (0.6, 0.5), (0.7, 0.5), (0.8, 0.5), (0.8, 0.6), (0.8, 0.7), (0.8, 0.8), (0.9, 0.9)]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("literal", [-1, -0.5, 0, 0.5, 0.25, 0, 0.25, 1]),
        ("proposed", [-1, -0.5, 0, 0.5, 0.5, 0.5, 1.25, 3]),
        ("damped", [-1, -0.5, 0, 0.4055, 0.4055, 0.4055, 0.8109, 1.3863]),
    ],
)
def test_values_worked_out_by_hand(mode, expected, device):
    centres = torch.tensor(CENTRES, device=device)
    boxes = torch.cat([centres - 0.1, centres + 0.1], 1)
    assert mmdds.negative_iou_loss(boxes, boxes[:1].expand(8, 4), mode).tolist() == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 2**31))
def test_is_minus_dice_on_overlap_and_pulls_disjoint_boxes_together(seed):
    pred, target = random_boxes(torch.Generator().manual_seed(seed), 200).double().chunk(2)
    shift = torch.zeros(100, 2, dtype=torch.double, requires_grad=True)
    loss = mmdds.negative_iou_loss(pred + shift.repeat(1, 2), target)
    overlap = torch.tensor([iou(a, b) for a, b in zip(pred.tolist(), target.tolist(), strict=True)]).double()
    apart = overlap == 0
    torch.testing.assert_close(loss[~apart], (-2 * overlap / (1 + overlap))[~apart], atol=1e-6, rtol=0)
    loss.sum().backward()
    away = shift.grad * (pred - target).view(-1, 2, 2).mean(1)
    assert (away[apart] >= 0).all() and (away[apart].sum(1) > 0).all()
    stretch = torch.tensor([3, 0.01, 3, 0.01])
    torch.testing.assert_close(mmdds.negative_iou_loss(target * stretch, pred * stretch), loss)


def test_stays_finite_in_half_precision_and_on_flat_boxes():
    pred = torch.tensor([[0, 0, 900, 900], [5, 5, 5, 9]], dtype=torch.half, requires_grad=True)
    loss = mmdds.negative_iou_loss(pred, torch.tensor([[0, 0, 900, 900], [5, 5, 7, 9]], dtype=torch.half))
    loss.sum().backward()
    assert loss.tolist() == [-1, 0] and pred.grad.isfinite().all()
