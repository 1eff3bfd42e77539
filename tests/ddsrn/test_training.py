import json
import shutil

import cv2
import numpy as np
import pytest
import torch

import mmdds
from mmdds.config_files import find_config
from mmdds.corruptions import randomness
from mmdds.datasets.degraded_pairs import DegradedPairDataset, collate_by_size
from mmdds.ddsrn.network import Prediction
from mmdds.engine.teacher import Teacher
from mmdds.engine.teacher_preprocessor import TeacherPreprocessor
from mmdds.models.ddsrn import DDSRN
from tests.commands import evaluate, logged_metrics, refusal, run


@pytest.fixture(scope="module")
def work(trained, scenes, tmp_path_factory):
    """A small config whose labels have been made, on images of two sizes."""
    work = tmp_path_factory.mktemp("labelled")
    shutil.copytree(scenes / "val/images", work / "images")
    cv2.imwrite(str(work / "images/00001.png"), cv2.imread(str(work / "images/00001.png"))[:70])
    (work / "config.py").write_text(f"""
_base_ = {find_config("ddsrn_small_cpu")!r}
model = dict(width=8, data_preprocessor=dict(teachers=[dict(config="vres_tiny_scenes", checkpoint={str(trained)!r})]))
images = dict(data_root="{work}/images")
train_dataloader = dict(num_workers=0, dataset=dict(images, label_file="{work}/train.jsonl", stored_per_image=10))
val_dataloader = dict(num_workers=0, dataset=dict(images, label_file="{work}/val.jsonl", pairs_per_image=20))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=4, val_interval=1)
""")
    run("label-pairs", work / "config.py", "-j", 0)
    return work


@pytest.fixture(scope="module")
def ddsrn(work):
    run("train", work / "config.py", "--work-dir", work, "--seed", 0)
    return next(work.glob("best_ddsrn_PLCC_*.pth"))


def stored(work, root=None):
    return DegradedPairDataset(
        str(root or work / "images"), part="train", crop=(192, 192), fixed=True, label_file=str(work / "train.jsonl")
    )


def test_training_learns_something_of_dds(ddsrn, work, tmp_path):
    run("test", work / "config.py", ddsrn, "--work-dir", tmp_path)
    assert logged_metrics(tmp_path)["ddsrn/PLCC"] > 0.3


def test_random_views_keep_the_pair_together_and_the_maps_on_the_boxes():
    seen = set()

    def same_in_every_view(clean, degraded):
        seen.add(clean.numpy().tobytes())
        change = torch.nn.functional.avg_pool2d((clean - degraded).abs().mean(1, keepdim=True), 4)
        return Prediction(change.mean((1, 2, 3)), change, 20 * change - 5)

    torch.manual_seed(0)
    np.random.seed(0)
    clean, model = torch.rand(2, 3, 32, 64) * 255, DDSRN(8)
    degraded, boxes = clean.clone(), torch.tensor([[[4, 4, 24, 16, 0.9, 0]]] * 2)
    degraded[:, :, 4:16, 4:24] = 0
    groups = [dict(clean=clean, degraded=degraded, detections=boxes, dds=torch.tensor([0.2, 0.7]), order=[0, 1])]
    model.scorer.forward = same_in_every_view
    expected, model.random_views = model(groups, "loss"), True
    model(groups, "predict")
    assert len(seen) == 1
    for _ in range(300):
        torch.testing.assert_close(model(groups, "loss"), expected)
    assert len(seen) == 8 * 6


def test_stored_labels_equal_live_ones(work, trained):
    dataset = stored(work)
    items = [dataset[index] for index in range(24)]
    live = TeacherPreprocessor([dict(config="vres_tiny_scenes", checkpoint=trained)])
    unlabelled = [{key: item[key] for key in ("clean", "corrupted", "recipe")} for item in items]
    groups = zip(*(live(collate_by_size(batch))["groups"] for batch in (items, unlabelled)), strict=True)
    for first, second in groups:
        assert ((first["dds"] - second["dds"]).abs() < 0.01).float().mean() > (
            0.7 if torch.cuda.is_available() else 0.99
        )
        assert (first["degraded"] == second["degraded"]).float().mean() > 0.99


def test_labelling_continues_after_a_kill(work):
    whole = (work / "train.jsonl").read_bytes()
    (work / "train.jsonl").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(mmdds.InputError, match="is not finished"):
        stored(work)
    run("label-pairs", work / "config.py", "-j", 0)
    assert (work / "train.jsonl").read_bytes() == whole
    assert "was made with other settings" in refusal(
        "label-pairs", work / "config.py", "--cfg-options", "train_dataloader.dataset.seed=1"
    )


def test_labels_are_refused_where_their_pixels_cannot_be_made(work, tmp_path, monkeypatch):
    dataset = stored(work)
    shutil.copytree(work / "images", tmp_path / "images")
    cv2.imwrite(str(tmp_path / "images" / dataset.names[2]), 255 - cv2.imread(str(work / "images" / dataset.names[2])))
    with pytest.raises(mmdds.InputError, match=rf"other images \({dataset.names[2]} differs"):
        stored(work, tmp_path / "images")
    noisy = next(index for index, line in enumerate(dataset.records) if b"gaussian_noise" in line)
    words = randomness._fixed_words
    monkeypatch.setattr(randomness, "_fixed_words", lambda *arguments: words(*arguments).flip(0))
    with pytest.raises(mmdds.InputError, match="comes out with other pixels"):
        dataset[noisy]


def test_teachers_are_fused_by_class_name(monkeypatch):
    monkeypatch.setattr(
        json, "first", lambda images: [[[0, 0, 10, 10, 0.9, 0], [20, 20, 30, 30, 0.1, 0]]], raising=False
    )
    monkeypatch.setattr(json, "second", lambda images: [[[0, 0, 10, 9, 0.5, 1], [0, 0, 10, 9, 0.75, 0]]], raising=False)
    members = [dict(function="json:first", classes=["car"]), dict(function="json:second", classes=["van", "car"])]
    fused = Teacher(members, torch.device("cpu")).detect(torch.zeros(1, 3, 32, 32, dtype=torch.uint8))
    assert [row[4:] for row in fused[0].tolist() if row[4] > 0] == [pytest.approx([0.9, 0]), [0.75, 1]]


def test_the_scorer_gives_one_figure_through_every_interface(ddsrn, trained, scenes, tmp_path, capsys):
    images = scenes / "val/images"
    run("corrupt", "--images", images, "--corruptions", "fog", "--severities", 3, "--out", tmp_path / "export")
    run("predict-dds", images, tmp_path / "export/corrupted/fog/3", "--model", ddsrn, "--out", tmp_path / "maps")
    mean = float(capsys.readouterr().out.splitlines()[-1].split()[0])
    results = mmdds.sweep(
        "vres_tiny_scenes", trained, images=tmp_path / "export", ddsrn=ddsrn, out=tmp_path, report=False
    )
    assert results["corruptions"]["fog"]["3"]["mean_ddsrn"] == pytest.approx(mean, abs=1e-3)
    assert cv2.imread(str(tmp_path / "maps/00000.maps.jpg")).shape == (96, 3 * 96, 3)


def test_a_restorer_trains_and_stands_in_front_of_a_detector(ddsrn, trained, scenes, tmp_path):
    options = [
        f"{part}_dataloader.{option}"
        for part in ("train", "val")
        for option in ("num_workers=0", "dataset.corruptions=gaussian_noise", "batch_size=4")
    ]
    options += [
        "model.width=12",
        "model.loss_perceptual.loss_weight=0.05",
        f"model.loss_perceptual.model_path={ddsrn}",
        "model.loss_perceptual.compile=False",
        "train_cfg.max_epochs=2",
    ]
    run(
        "train",
        "restorer_l1_ddsrn",
        "--data-root",
        scenes / "val/images",
        "--work-dir",
        tmp_path,
        "--seed",
        0,
        "--cfg-options",
        *options,
    )
    restorer = tmp_path / "epoch_2.pth"
    metrics = evaluate(
        "vres_tiny_scenes", trained, scenes, tmp_path / "test", "--dds", "gaussian_noise:4", "--restorer", restorer
    )
    data = dict(images=scenes / "val", format="vres", corruptions="gaussian_noise", severities=4)
    cell = mmdds.sweep("vres_tiny_scenes", trained, **data, restorer=restorer, psnr=True, out=tmp_path)["corruptions"][
        "gaussian_noise"
    ]["4"]
    assert cell["restored"]["mean_psnr"] > cell["mean_psnr"] + 0.5
    for figures, prefix in ((cell, "degraded/"), (cell["restored"], "")):
        assert [figures["mAP"], figures["mean_dds"]] == pytest.approx(
            [metrics[f"{prefix}coco/bbox_mAP"], metrics[f"{prefix}dds/dds"]], abs=0.003
        )
    assert "Mean DDS, restored" in (tmp_path / "report.html").read_text()
