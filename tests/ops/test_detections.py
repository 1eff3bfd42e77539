import torch
from hypothesis import given
from hypothesis import strategies as st

from mmdds.ops.detections import pad_detections, suppress, unpad_detections
from tests.references import iou, random_detections


@given(st.integers(0, 2**31))
def test_suppression_equals_a_plain_loop(seed):
    detections, _ = random_detections(seed, images=5, most=40)
    for rows, result in zip(detections, unpad_detections(suppress(pad_detections(detections), 0.2, 15)), strict=True):
        kept = []
        for row in sorted(rows.tolist(), key=lambda row: -row[4]):
            if all(other[5] != row[5] or iou(row, other) <= 0.2 for other in kept):
                kept.append(row)
        assert torch.equal(result, torch.tensor(kept[:15]).view(-1, 6))
