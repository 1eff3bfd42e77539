import json

from mmdds.datasets.formats.coco_results import read_results


def test_an_image_id_is_the_same_however_it_is_written(tmp_path):
    records = [dict(image_id=one, category_id=3, bbox=[1, 2, 3, 4], score=0.5) for one in (139, 139.0, "000139")]
    (tmp_path / "results.json").write_text(json.dumps(records))
    assert {key: rows.tolist() for key, rows in read_results(tmp_path / "results.json").items()} == {
        "139": [[1, 2, 4, 6, 0.5, 3]] * 3
    }
