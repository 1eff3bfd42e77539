import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdds.evaluation.tiny_person import TinyPersonMetric
from tests.references import area, intersection, iou, random_scenes


def plain_ap(truth, detections, low, high, threshold):
    by_class = []
    for label in range(truth.num_classes):
        objects = [index for index in range(len(truth.label)) if truth.label[index] == label]
        scored = [index for index in objects if not truth.ignore[index] and low <= truth.area[index] <= high]
        free, outcomes = list(scored), []
        for row in sorted(detections[detections[:, 5] == label].tolist(), key=lambda row: -row[4]):
            here = [index for index in objects if truth.image[index] == row[6]]
            overlap, best = max(((iou(row, truth.boxes[i]), i) for i in here if i in free), default=(0, None))
            absorbed = any(intersection(row, truth.boxes[i]) / area(row) >= threshold for i in here if i not in scored)
            if overlap >= threshold:
                free.remove(best)
                outcomes.append(1)
            elif not absorbed and low <= area(row) <= high:
                outcomes.append(0)
        if scored:
            curve = [(hits / len(scored), hits / seen) for seen, hits in enumerate(np.cumsum(outcomes), 1)]
            by_class.append(
                np.mean([max((p for r, p in curve if r >= at), default=0) for at in np.linspace(0, 1, 101)])
            )
    return np.mean(by_class) if by_class else -1


@given(st.integers(0, 2**31), st.sampled_from([0.3, 0.7]))
def test_equals_a_plain_loop(seed, scale):
    truth, detections = random_scenes(seed, scale=scale)
    truth.area[::7] = 64  # on the edge of two ranges
    expected = {f"bbox_mAP_{percent}": plain_ap(truth, detections, 1, 1e10, percent / 100) for percent in (25, 50, 75)}
    for name, areas in dict(tiny=(1, 400), tiny1=(1, 64), tiny2=(64, 144), tiny3=(144, 400), small=(400, 1024)).items():
        expected[f"bbox_mAP_50_{name}"] = plain_ap(truth, detections, *areas, 0.5)
    assert TinyPersonMetric().score(truth, detections) == pytest.approx(expected, abs=6e-5)
