from collections import deque

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mmdds
from mmdds.ops import dds
from mmdds.ops.dds import PARTS
from tests.references import plain_dds, random_detections

seeds = st.integers(0, 2**31)


@given(seeds, st.sampled_from([(0.25, None), (0.25, 0.05), (0.0, None)]))
def test_equals_the_plain_loop(seed, thresholds):
    reference, degraded = random_detections(seed, images=6, most=12)
    expected = [plain_dds(a.tolist(), b.tolist(), *thresholds) for a, b in zip(reference, degraded, strict=True)]
    assert mmdds.dds_score(reference, degraded, *thresholds).tolist() == pytest.approx(expected, abs=1e-5)


@given(seeds)
def test_parts_are_non_negative_and_sum_to_the_score(seed):
    pair = random_detections(seed, images=6, most=12)
    parts = mmdds.dds_parts(*pair)
    assert all((parts[name] >= 0).all() for name in PARTS)
    torch.testing.assert_close(sum(parts[name] for name in PARTS), mmdds.dds_score(*pair))


@given(seeds)
def test_an_image_against_itself_is_exactly_zero(seed):
    detections, _ = random_detections(seed, images=4, most=30)
    awkward = torch.tensor([[5, 5, 5, 9, 0.9, 0], [0, 0, 0, 0, 0.5, 1], [1, 1, 4, 4, 0.3, 2], [1, 1, 4, 4, 0.8, 2]])
    detections.append(awkward)
    assert mmdds.dds_score(detections, [rows.flip(0) for rows in detections]).tolist() == [0] * 5


@pytest.mark.parametrize(
    ("degraded", "expected"),
    [
        ([], dict(missed=1)),
        ([[0, 0, 10, 5, 0.4, 1]], dict(localisation=0.5, confidence=0.25)),
        ([[0, 0, 10, 10, 1.0, 1]], dict()),
        ([[0, 0, 10, 10, 0.8, 2]], dict(wrong_class=1)),
        ([[0, 0, 10, 10, 0.8, 1], [50, 50, 60, 60, 0.9, 1]], dict(spurious=0.5)),
        ([[0, 0, 2, 2, 0.8, 1]], dict(missed=0.5, spurious=0.5)),
    ],
)
def test_values_worked_out_by_hand(degraded, expected, device):
    reference = torch.tensor([[0, 0, 10, 10, 0.8, 1]], device=device)
    parts = mmdds.dds_parts([reference], [torch.tensor(degraded, device=device)])
    expected = dict.fromkeys(PARTS, 0) | expected | dict(dds=sum(expected.values()))
    assert {name: value.item() for name, value in parts.items()} == pytest.approx(expected)


def test_empty_lists():
    assert mmdds.dds_score([torch.zeros(0, 6)], [torch.zeros(0, 6)]).tolist() == [0]
    assert mmdds.dds_score([], []).shape == (0,)


def test_bad_input_is_named():
    good = torch.tensor([[0, 0, 1, 1, 0.5, 0]])
    with pytest.raises(mmdds.InputError, match=r"degraded\[1\] has a non-finite \(NaN"):
        mmdds.dds_score([good, good], [good, good * torch.tensor([torch.nan, 1, 1, 1, 1, 1])])
    with pytest.raises(mmdds.InputError, match=r"reference\[0\] must be \[N, 6\]"):
        mmdds.dds_score([good[:, :5]], [good])
    with pytest.raises(mmdds.InputError, match="2 images but degraded has 1"):
        mmdds.dds_score([good, good], [good])


def test_a_crowded_image_is_padded_apart_from_the_rest(monkeypatch):
    box, half = torch.tensor([[0.0, 0, 10, 10, 0.8, 1]]), torch.tensor([[0.0, 0, 10, 5, 0.4, 1]])
    crowd = torch.cat([box, box.repeat(3999, 1) * 0.1])  # all but the first are under the threshold
    reference, degraded, sizes = [box] * 50 + [crowd] + [box] * 50, [half] * 101, []
    monkeypatch.setattr(dds, "check_finite", lambda padded, *names: sizes.append(padded.shape[:2].numel()))
    assert mmdds.dds_score(deque(reference), degraded).tolist() == [0.75] * 101
    assert sum(sizes) < 5 * len(crowd)
    monkeypatch.undo()
    with pytest.raises(mmdds.InputError, match=r"degraded\[100\] has a non-finite"):
        mmdds.dds_score(reference, [*degraded[1:], half * torch.nan])
