import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdds.datasets.formats.coco_results import read_results
from mmdds.errors import InputError

GOOD = dict(image_id=1, category_id=3, bbox=[1, 2, 3, 4], score=0.5)


def test_an_image_id_is_the_same_however_it_is_written(tmp_path):
    records = [dict(image_id=one, category_id=3, bbox=[1, 2, 3, 4], score=0.5) for one in (139, 139.0, "000139")]
    (tmp_path / "results.json").write_text(json.dumps(records))
    assert {key: rows.tolist() for key, rows in read_results(tmp_path / "results.json").items()} == {
        "139": [[1, 2, 4, 6, 0.5, 3]] * 3
    }


def test_masks_and_further_fields_are_passed_over(tmp_path):
    mask = dict(size=[4, 4], counts="0`0")
    records = [dict(segmentation=mask, image_id="a", category_id=3, bbox=[1, 2, 3, 4], score=0.5, previous=GOOD)]
    (tmp_path / "results.json").write_text(json.dumps(records))
    found = read_results(tmp_path / "results.json")
    assert list(found) == ["a"] and found["a"].tolist() == [[1, 2, 4, 6, 0.5, 3]]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99))))
def test_each_image_keeps_its_detections_in_order(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("results") / "results.json"
    path.write_text(json.dumps([dict(GOOD, image_id=image, category_id=label) for image, label in rows]))
    expected = {str(image): [label for other, label in rows if other == image] for image, _ in rows}
    assert {key: found[:, 5].tolist() for key, found in read_results(path).items()} == expected


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (dict(GOOD, score=55), "the score 55 is not between 0 and 1"),
        (dict(GOOD, bbox=[1, 2, 3]), "bbox must be"),
        (dict(GOOD, bbox=[1, 2, None, 4]), "'None' is not a finite number"),
        (dict(GOOD, image_id=[1]), r"the image_id \[1\] is neither a number nor text"),
        ({key: GOOD[key] for key in ("category_id", "bbox", "score")}, "the field 'image_id' is missing"),
        ([GOOD], "not an object"),
        (None, "not an object"),
    ],
)
def test_a_bad_detection_is_named(second, message, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps([GOOD, second]))
    with pytest.raises(InputError, match=f"results.json: detection 1: {message}"):
        read_results(tmp_path / "results.json")
