import json
import shutil
import subprocess
import sys

import pytest
import torch

import mmdds
from mmdds.engine.config_edits import load_config
from tests.commands import ROOT, evaluate, logged_metrics, on_two_ranks, refusal, run

CONFIG = "vres_tiny_scenes"
SHORT = ["train_dataloader.dataset.indices=32", "train_cfg.val_interval=1"]


@pytest.fixture(scope="module")
def foggy(trained, scenes, tmp_path_factory):
    work = tmp_path_factory.mktemp("foggy")
    options = ["--cfg-options", f"test_evaluator.outfile_prefix={work}/fog", "test_dataloader.batch_size=1"]
    return work, evaluate(CONFIG, trained, scenes, work, "--dds", "fog:2", *options)


def test_dds_comes_beside_clean_and_degraded_map(foggy, trained, scenes, tmp_path):
    metrics, clean = foggy[1], evaluate(CONFIG, trained, scenes, tmp_path)
    assert clean["coco/bbox_mAP_50"] > 0.8
    assert metrics["clean/coco/bbox_mAP"] == pytest.approx(clean["coco/bbox_mAP"], abs=1e-3)
    assert metrics["coco/bbox_mAP"] < clean["coco/bbox_mAP"] and 0.1 < metrics["dds/dds"] < 1


def test_score_and_stored_references_give_the_same_dds(foggy, trained, scenes, tmp_path):
    work, metrics = foggy
    run("score", work / "fog.clean.bbox.json", work / "fog.bbox.json", "--out", tmp_path / "dds.json")
    scored = json.loads((tmp_path / "dds.json").read_text())
    assert scored["mean_dds"] * scored["images"] / 21 == pytest.approx(metrics["dds/dds"], abs=1e-5)
    stored = ["test_evaluator.type=DDSMetric", f"test_evaluator.reference_file={work}/fog.clean.bbox.json"]
    again = evaluate(CONFIG, trained, scenes, tmp_path, "--dds", "fog:2", "--cfg-options", *stored)
    assert again["dds/dds"] == pytest.approx(metrics["dds/dds"], abs=2e-3)


def test_dds_needs_no_labels(foggy, trained, scenes, tmp_path):
    options = ["--dds", "fog:2", "--cfg-options", "test_dataloader.dataset.format=images"]
    metrics = evaluate(CONFIG, trained, scenes / "val/images", tmp_path, *options)
    assert metrics["dds/dds"] == pytest.approx(foggy[1]["dds/dds"], abs=2e-3) and "coco/bbox_mAP" not in metrics


@pytest.mark.skipif(torch.cuda.is_available(), reason="compares with a run on the CPU")
def test_two_ranks_give_the_metrics_of_one(foggy, trained, scenes, tmp_path):
    options = ["--dds", "fog:2", "--cfg-options", "test_dataloader.batch_size=1"]
    on_two_ranks("test", CONFIG, trained, "--data-root", scenes, "--work-dir", tmp_path, *options)
    for key in ("dds/dds", "coco/bbox_mAP", "clean/coco/bbox_mAP"):
        assert logged_metrics(tmp_path)[key] == pytest.approx(foggy[1][key], abs=1e-5)


def test_training_keeps_the_best_dds_and_resumes(scenes, tmp_path):
    best = ["default_hooks.checkpoint.save_best=dds/dds", "default_hooks.checkpoint.rule=less"]
    common = ["train", "--config", CONFIG, "--data-root", scenes, "--work-dir", tmp_path, "--amp", "--dds", "snow:1"]
    run(*common, "--resume", "--cfg-options", *SHORT, *best, "train_cfg.max_epochs=1")
    run(*common, "--resume", "--cfg-options", *SHORT, *best, "train_cfg.max_epochs=2")
    assert len(list(tmp_path.glob("best_dds_dds_epoch_*.pth"))) == 1
    assert "resumed epoch: 1, iter: 2" in "".join(log.read_text() for log in tmp_path.glob("*/*.log"))
    assert (tmp_path / "epoch_2.pth").exists()


def test_fine_tuning_says_what_it_left_out(trained, scenes, tmp_path):
    options = ["--classes", "disc", "block", "-t", trained, "--cfg-options", *SHORT, "train_cfg.max_epochs=1"]
    run("train", CONFIG, "--data-root", scenes, "--work-dir", tmp_path, *options)
    assert "Fine-tuning from a part of" in next(tmp_path.glob("*/*.log")).read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dds", "fgo:3"], "unknown corruption 'fgo'"),
        (["--classes", "wedge", "disc", "block"], "has the class 'wedge' at index 2, but the data set at 0"),
        (["--cfg-options", "modle.x=1"], "unknown config key 'modle'; did you mean 'model'"),
        (["--cfg-options", "model.bbox_head.nope=1"], "unexpected keyword argument 'nope'"),
        (["--dds", "fog:9"], "unknown severity 9"),
        (
            ["--cfg-options", "model.backbone.depth=3"],
            "tensors missing (first: backbone.stages.0.residual.3.conv.weight)",
        ),
        (["--classes", "disc"], "bbox_head.output.weight is [8, 40, 3, 3], not [6, 40, 3, 3]"),
        (["--work-dir", "/dev/null/work"], "cannot write to this folder"),
    ],
)
def test_bad_options_are_named(options, message, trained, scenes, tmp_path):
    assert message in refusal("test", CONFIG, trained, "--data-root", scenes, "--work-dir", tmp_path, *options)


def test_bad_images_are_named(trained, scenes, tmp_path):
    shutil.copytree(scenes / "val", tmp_path / "val")
    command = ["test", CONFIG, trained, "--data-root", tmp_path, "--work-dir", tmp_path / "work"]
    image = tmp_path / "val/images/00003.png"
    image.write_bytes(image.read_bytes()[:500])
    assert f"failed to load image: {image}" in refusal(*command, "--cfg-options", "test_dataloader.num_workers=1")
    image.unlink()
    assert "00003.txt: its image is missing" in refusal(*command)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.bbox_head.num_classes=5", "num_classes is 5, but the data set has 3"),
        ("optim_wrapper.optimizer.lr=1e30", "non-finite loss at iteration"),
    ],
)
def test_doomed_training_stops(option, message, scenes, tmp_path):
    assert message in refusal("train", CONFIG, "--data-root", scenes, "--work-dir", tmp_path, "--cfg-options", option)


def test_score_names_bad_files(tmp_path):
    (tmp_path / "nan.json").write_text('[{"image_id": 1, "category_id": 1, "bbox": [NaN, 0, 1, 1], "score": 1}]')
    (tmp_path / "truth.json").write_text('{"images": [], "annotations": []}')
    assert "nan.json: detection 0: 'nan' is not a finite number" in refusal("score", *[tmp_path / "nan.json"] * 2)
    assert "this is COCO annotations" in refusal("score", *[tmp_path / "truth.json"] * 2)


def test_the_torch_only_api_imports_no_mm_package():
    code = (
        "import sys, mmdds; assert 'torch' not in sys.modules; [getattr(mmdds, name) for name in mmdds.__all__];"
        "assert not {'mmcv', 'mmdet', 'mmengine'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_checkpoint_names_a_stock_data_sets_labels_in_their_real_order(scenes, tmp_path):
    run("convert", "vres", scenes / "val", "--out", tmp_path / "val.json")
    cfg = load_config(CONFIG, {"train_cfg.max_epochs": 1})
    files = dict(ann_file=str(tmp_path / "val.json"), data_prefix=dict(img=str(scenes / "val/images")))
    classes = dict(metainfo=dict(classes=("wedge", "disc", "block")))
    cfg.train_dataloader.dataset = dict(
        type="CocoDataset", pipeline=cfg.train_dataloader.dataset.pipeline, **files, **classes
    )
    cfg.update(val_dataloader=None, val_evaluator=None, val_cfg=None)
    cfg.dump(tmp_path / "stock.py")
    run("train", tmp_path / "stock.py", "--work-dir", tmp_path)
    assert mmdds.build_predictor(tmp_path / "stock.py", tmp_path / "epoch_1.pth").classes == ["disc", "block", "wedge"]


def test_a_stock_data_set_without_the_configs_classes_is_named(pairs, tmp_path):
    options = [f"train_dataloader.dataset.{one}" for one in ("ann_file=train_ir.json", "data_prefix.img=visible")]
    command = ["train", "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py", "--data-root", pairs, "--classes", "cat"]
    message = refusal(*command, "--work-dir", tmp_path, "--cfg-options", *options)
    assert "train_ir.json: no image is left" in message and "the config's classes (cat)" in message
