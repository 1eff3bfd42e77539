import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmdds.evaluation.coco import CocoScorer
from tests.references import random_scenes


def pycocotools_stats(truth, detections):
    def xywh(box):
        return [box[0], box[1], box[2] - box[0], box[3] - box[1]]

    rows = zip(*(column.tolist() for column in truth[2:]), strict=True)
    reference = COCO()
    reference.dataset = dict(
        info={},
        images=[dict(id=index) for index in range(truth.num_images)],
        categories=[dict(id=index) for index in range(truth.num_classes)],
        annotations=[
            dict(id=number, image_id=image, category_id=label, bbox=xywh(box), area=area, iscrowd=int(ignore))
            for number, (image, label, box, area, ignore) in enumerate(rows, 1)
        ],
    )
    reference.createIndex()
    results = [dict(image_id=int(d[6]), category_id=int(d[5]), bbox=xywh(d), score=d[4]) for d in detections.tolist()]
    evaluation = COCOeval(reference, reference.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [None if value < 0 else value for value in evaluation.stats[:6]]


@given(st.integers(0, 2**31))
def test_equals_pycocotools(seed):
    truth, detections = random_scenes(seed)
    scores = CocoScorer(truth)(detections)
    ours = [scores["mAP"], scores["AP50"], scores["AP75"], *scores["by_size"].values()]
    assert ours == pytest.approx(pycocotools_stats(truth, detections), abs=1e-9)


def test_no_detections_score_zero():
    scores = CocoScorer(random_scenes(0)[0])(np.zeros((0, 7)))
    assert (scores["mAP"], scores["by_size"]["large"]) == (0, None)
