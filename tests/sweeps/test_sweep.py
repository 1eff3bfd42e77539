import csv
import json
import shutil

import cv2
import pytest
import torch
from scipy import stats

import mmdds
from mmdds.datasets.formats import Source, read_labels, write_coco
from tests.commands import evaluate, exit_status, on_two_ranks, refusal, run

CONFIG = "vres_tiny_scenes"
CELLS = dict(corruptions=["fog", "shot_noise"], severities=[2, 4])
CELL_FLAGS = ["--corruptions", "fog", "shot_noise", "--severities", 2, 4]
QUIET = dict(report=False, progress=False)


def figures(results):
    return {key: results[key] for key in ("clean", "corruptions", "summary", "correlations")}


def read(folder):
    return json.loads((folder / "results.json").read_text())


class BrightSpot:
    """A detector that boxes the bright pixels, and can be made to fail."""

    def __init__(self, calls_before_failing=None):
        self.calls, self.limit = 0, calls_before_failing

    def __call__(self, images):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        spots = [(image.float().mean(0) > 150).nonzero().flip(1) for image in images]
        return [[[*spot.amin(0).tolist(), *spot.amax(0).tolist(), 0.9, 0]] if len(spot) else [] for spot in spots]


@pytest.fixture(scope="module")
def swept(trained, scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("swept")
    data = ["--images", scenes / "val", "--format", "vres"]
    run("sweep", CONFIG, "--checkpoint", trained, *data, *CELL_FLAGS, "--psnr", "--ssim", "--out", out)
    return out


@pytest.fixture
def mixed(scenes, tmp_path):
    """Four images of different sizes, so four chunks."""
    (tmp_path / "images").mkdir()
    for index, path in enumerate(sorted((scenes / "val/images").iterdir())[:4]):
        cv2.imwrite(str(tmp_path / "images" / f"my_{index}.png"), cv2.imread(str(path))[: 90 + index])
    return tmp_path / "images"


def test_a_cell_equals_the_test_tool(swept, trained, scenes, tmp_path):
    results, expected = read(swept), evaluate(CONFIG, trained, scenes, tmp_path, "--dds", "fog:2")
    assert results["clean"]["mAP"] == pytest.approx(expected["clean/coco/bbox_mAP"], abs=0.002)
    assert results["corruptions"]["fog"]["2"]["mAP"] == pytest.approx(expected["coco/bbox_mAP"], abs=0.002)
    assert results["corruptions"]["fog"]["2"]["mean_dds"] == pytest.approx(expected["dds/dds"], abs=0.002)
    assert results["clean"]["mean_dds"] == 0


def test_summaries_cover_the_cells_that_ran(swept):
    results = read(swept)
    cells = [cell for levels in results["corruptions"].values() for cell in levels.values()]
    maps, dds = ([cell[key] for cell in cells] for key in ("mAP", "mean_dds"))
    summary, correlation = results["summary"], results["correlations"]["dds"]["overall"]
    assert (summary["partial"], summary["mPC"], summary["mAP"]) == (True, None, pytest.approx(sum(maps) / 4))
    assert summary["by_family"]["weather"]["mAP"] == pytest.approx(sum(maps[:2]) / 2)
    assert correlation["pearson"] == pytest.approx(stats.pearsonr(dds, maps)[0])
    assert correlation["spearman"] == pytest.approx(stats.spearmanr(dds, maps)[0])
    assert summary["intervals"]["mAP"][0] < summary["mAP"] < summary["intervals"]["mAP"][1]
    with open(swept / "cells.csv") as file:
        assert [float(row["mAP"]) for row in csv.DictReader(file)][1:] == maps


def test_the_full_benchmark_gives_mpc_and_keeps_empty_cells(trained, scenes, tmp_path):
    options = {"test_dataloader.dataset.data_root": str(scenes), "model.test_cfg.score_thr": 0.3}
    results = mmdds.sweep(CONFIG, trained, out=tmp_path, limit=3, cfg_options=options, resamples=0, **QUIET)
    maps = [cell["mAP"] for levels in results["corruptions"].values() for cell in levels.values()]
    assert len(maps) == 75 and min(maps) == 0
    assert results["summary"]["rPC"] == pytest.approx(sum(maps) / 75 / results["clean"]["mAP"])


def test_an_interrupted_sweep_continues_and_stale_work_is_not_reused(mixed, tmp_path):
    def sweep(detector, out="out", **options):
        options = dict(model_id="v1", batch_size=5, device="cpu", **CELLS, **QUIET) | options
        return mmdds.sweep(detector, images=mixed, out=tmp_path / out, **options), detector.calls

    whole, _ = sweep(BrightSpot(), "whole")
    with pytest.raises(KeyboardInterrupt):
        sweep(BrightSpot(3))
    assert "has not finished" in refusal("report", tmp_path / "out")
    assert sweep(BrightSpot()) == (whole, 1)
    assert [sweep(BrightSpot(), **change)[1] for change in ({}, dict(seed=1), dict(model_id="v2"))] == [0, 4, 4]
    assert [sweep(BrightSpot(), model_id=None)[1] for _ in range(2)] == [4, 4]
    cv2.imwrite(str(mixed / "my_0.png"), 255 - cv2.imread(str(mixed / "my_0.png")))
    assert sweep(BrightSpot())[1] == 1


def test_changed_weights_are_noticed(trained, mixed, tmp_path):
    from mmdds.stack.checkpoints import load_from_mmdds

    weights = load_from_mmdds(str(trained))["state_dict"]
    scores = []
    for _ in range(2):
        torch.save(weights, tmp_path / "model.pth")
        scores.append(mmdds.sweep(CONFIG, tmp_path / "model.pth", images=mixed, out=tmp_path, **CELLS, **QUIET))
        weights["bbox_head.output.bias"][0] -= 50
    assert scores[0]["summary"]["mean_dds"] > 0 == scores[1]["summary"]["mean_dds"]


def test_two_ranks_give_the_results_of_one(trained, mixed, tmp_path):
    command = ["sweep", CONFIG, "--checkpoint", trained, "--images", mixed, *CELL_FLAGS, "--no-report", "--out"]
    run(*command, tmp_path / "one", "--device", "cpu")
    on_two_ranks(*command, tmp_path / "two")
    one, two = read(tmp_path / "one"), read(tmp_path / "two")
    assert one["run"] == two["run"]
    for name, levels in one["corruptions"].items():
        for severity, cell in levels.items():
            assert two["corruptions"][name][severity]["mean_dds"] == pytest.approx(cell["mean_dds"], abs=1e-5)


@pytest.mark.parametrize("layout", ["filename", "subdirs"])
def test_an_export_scores_like_corruption_on_the_fly(layout, swept, trained, scenes, tmp_path):
    data = ["--images", scenes / "val", "--format", "vres"]
    run("corrupt", *data, *CELL_FLAGS, "--layout", layout, "--out", tmp_path / "export")
    results = mmdds.sweep(CONFIG, trained, images=tmp_path / "export", out=tmp_path, psnr=True, ssim=True, **QUIET)
    for name, levels in read(swept)["corruptions"].items():
        for severity, cell in levels.items():
            for key in ("mAP", "mean_dds", "mean_psnr"):
                assert results["corruptions"][name][severity][key] == pytest.approx(cell[key], abs=1e-4)


def test_an_export_resumes_and_refuses_other_settings(mixed, tmp_path):
    command = ["corrupt", "--images", mixed, *CELL_FLAGS, "--out", tmp_path / "export"]
    run(*command)
    lost, kept, stale = (tmp_path / f"export/corrupted/fog/2/my_{index}.png" for index in range(3))
    expected, time, outdated = lost.read_bytes(), kept.stat().st_mtime_ns, stale.read_bytes()
    lost.unlink()
    shutil.copy(mixed / "my_3.png", mixed / "my_2.png")
    run(*command)
    assert (lost.read_bytes(), kept.stat().st_mtime_ns) == (expected, time) and stale.read_bytes() != outdated
    assert "other settings" in refusal(*command, "--seed", 1)
    assert "holds other images too" in refusal(*command, "--limit", 2)


def test_a_sweep_does_not_read_its_own_figures(mixed):
    counts = [
        mmdds.sweep(BrightSpot(), images=mixed, out=mixed / "out", report=first, **CELLS)["images"]
        for first in (True, False)
    ]
    assert counts == [4, 4]


def test_the_crop_adapts_images_and_boxes(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), torch.zeros(480, 640, 3, dtype=torch.uint8).numpy())
    boxes = [[100, 100, 50, 50], [0, 100, 96, 10], [0, 100, 55, 10]]  # whole, half and an eighth inside
    annotations = [dict(id=0, image_id=1, category_id=7, bbox=box) for box in boxes]
    content = dict(images=[dict(id=1, file_name="a.png")], annotations=annotations, categories=[dict(id=7, name="x")])
    (tmp_path / "a.json").write_text(json.dumps(content))
    out = tmp_path.with_name(tmp_path.name + "_crop")
    run("corrupt", "--images", tmp_path, "--ann", tmp_path / "a.json", "--crop", "--corruptions", "fog", "--out", out)
    assert cv2.imread(str(out / "corrupted/fog/5/a.png")).shape == (416, 544, 3)
    written = json.loads((out / "annotations.json").read_text())["annotations"]
    assert [(box["bbox"], box["category_id"]) for box in written] == [([52, 68, 50, 50], 7), ([0, 68, 48, 10], 7)]


def test_an_unchanged_folder_scores_exactly_zero_and_the_gate_follows_dds(trained, mixed, tmp_path):

    command = ["sweep", CONFIG, "--checkpoint", trained, "--images", mixed, "--out", tmp_path, "--no-report"]
    run(*command, "--degraded", f"copy={mixed}", "--fail-above", 0, "--batch-size", 1)
    assert read(tmp_path)["corruptions"]["copy"]["1"]["mean_dds"] == 0
    assert exit_status([*command, *CELL_FLAGS, "--fail-above", 0.01]) == 1


def test_unreadable_images_stop_the_run_or_are_listed(trained, mixed, tmp_path):
    command = ["sweep", CONFIG, "--checkpoint", trained, "--images", mixed, *CELL_FLAGS, "--out", tmp_path / "out"]
    (mixed / "my_1.png").write_bytes((mixed / "my_1.png").read_bytes()[:300])
    assert "my_1.png: the image is damaged" in refusal(*command)
    (mixed / "text.jpg").write_text("not an image")
    run(*command, "--skip-unreadable", "--no-report")
    results = read(tmp_path / "out")
    assert results["images"] == 3 and [reason.split(":")[0][-8:] for reason in results["skipped"]] == [
        "text.jpg",
        "my_1.png",
    ]


def test_a_callables_bad_output_is_named(mixed, tmp_path):
    with pytest.raises(mmdds.InputError, match=r"my_\d\.png: <lambda> returned a non-finite"):
        mmdds.sweep(lambda images: torch.full((len(images), 1, 6), torch.nan), images=mixed, out=tmp_path, **CELLS)


def test_names_stay_text_in_the_report_and_the_table(scenes, tmp_path):
    labels = read_labels("vres", Source(str(scenes / "val")))
    hostile = "<script>$\\x{$"
    write_coco(labels.with_classes([hostile], dict(disc=hostile)), tmp_path / "labels.json")
    degraded = {"=cmd()" + hostile: scenes / "val/images"}
    mmdds.sweep(
        BrightSpot(), ann=tmp_path / "labels.json", classes=[hostile], name=hostile, degraded=degraded, out=tmp_path
    )
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert "\n'=cmd()" in (tmp_path / "cells.csv").read_text()


def test_reports_are_redrawn_and_compared(swept, trained, scenes, tmp_path):
    assert {path.name for path in (swept / "figures").iterdir()} >= {"heat_map.png", "heat_map.pdf", "errors.pdf"}
    assert (swept / "report.html").read_text().count("data:image/jpeg") == 24
    run("report", swept, swept / "results.json", "--out", tmp_path)
    assert "+0.000 to +0.000" in (tmp_path / "comparison.html").read_text()  # paired, so the noise cancels
    (tmp_path / "predictions.json").write_text("[]")
    assert "such as a file of predictions; what is needed is" in refusal("report", tmp_path / "predictions.json")


def test_voc_names_map_to_a_coco_detector(samples, tmp_path):
    voc = samples / "formats/voc_official"
    options = dict(images=voc / "JPEGImages", ann=voc / "Annotations", limit=2, corruptions="fog", severities=5)
    results = mmdds.sweep("detr_r50_coco_native", out=tmp_path, **options, **QUIET)
    assert results["clean"]["by_class"].keys() == {"person", "airplane"} and results["clean"]["AP50"] > 0.6


def test_two_degraded_copies_of_one_image_are_refused(mixed, tmp_path):
    copies = shutil.copytree(mixed, tmp_path / "copies")
    shutil.copy(copies / "my_0.png", copies / "my_0.jpg")
    with pytest.raises(mmdds.InputError, match=r"my_0\.jpg and .*my_0\.png share a name"):
        mmdds.sweep(BrightSpot(), images=mixed, degraded=copies, out=tmp_path / "out", **QUIET)


def test_accented_names_match_however_they_are_stored(mixed, tmp_path):
    (mixed / "my_0.png").rename(mixed / "cafe\u0301.png")
    run("corrupt", "--images", mixed, "--corruptions", "fog", "--severities", 1, "--out", tmp_path / "export")
    copies = tmp_path / "export/corrupted/fog/1"
    (copies / "cafe\u0301.png").rename(copies / "caf\u00e9.png")
    assert mmdds.sweep(BrightSpot(), images=mixed, degraded=copies, out=tmp_path / "out", **QUIET)["images"] == 4
