"""Every shipped config, through everything that should work with it, on tiny data and from random weights."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
import torchvision
from mmdet.apis import DetInferencer
from mmengine.hooks import Hook

from mmdds.config_files import shipped_configs
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.engine.config_edits import apply_data_options, load_config, nested_dicts, type_name
from mmdds.stack.checkpoints import load_from_mmdds
from mmdds.video.encoding import video_writer
from tests.commands import logged_metrics, on_two_ranks, run
from tests.ranks import TwoRanks

SMALL_COXNET = "coxnet_tds_r18_cpu_msrs"


@pytest.fixture(scope="module")
def two_ranks():
    ranks = TwoRanks()
    yield ranks.run
    ranks.stop()


def shrink(name, scenes, pairs, work, options=None):
    """Write the config as it is, but for its data, its image size, its length and the weights it would download."""
    cfg = load_config(name, options)
    is_detector, is_paired = "bbox_head" in cfg.model, cfg.model.type == "COXNet"
    apply_data_options(cfg, str(pairs if is_paired else scenes if is_detector else scenes / "val/images"), None, None)
    for key in ("train_dataloader", "val_dataloader", "test_dataloader"):
        cfg[key].update(batch_size=2, drop_last=False, num_workers=0, persistent_workers=False, pin_memory=False)
        dataset = cfg[key].dataset
        if not is_detector:
            dataset.update(ann_file=None, label_file=None, part="val", pairs_per_image=1, crop=(64, 64))
            continue
        dataset.indices = 4 if key == "train_dataloader" else 2
        if not is_paired:
            classes = dataset.metainfo.classes
            dataset.update(format="vres", split="val", ann_file="", data_prefix=None, include=None, exclude=None)
            dataset.class_map = dict.fromkeys(("disc", "block", "wedge"), classes[0])
    for node in nested_dicts([cfg[key] for key in cfg]):
        node.update(
            {
                key: value
                for key, value in dict(scale=(96, 64), scales=[(96, 64)], sides=[64, 96]).items()
                if key in node
            }
        )
        if isinstance(node.get("init_cfg"), dict) and node["init_cfg"].get("type") == "Pretrained":
            node["init_cfg"] = None
        if "teachers" in node:
            node["teachers"] = [dict(function="tests.test_configs:whole_image")]
        if type_name(node) == "LPIPSLoss":
            torch.save(torchvision.models.alexnet().features.state_dict(prefix="features."), work / "alex.pth")
            node.update(net="alex", trunk=str(work / "alex.pth"))
        if type_name(node) == "DDSRNFeatureLoss":
            torch.save(DDSRNNetwork(8).state_dict(), work / "ddsrn.pt")
            node.update(model_path=str(work / "ddsrn.pt"), compile=False)
    cfg.update(load_from=None, work_dir=str(work), randomness=dict(seed=0), log_level="WARNING")
    cfg.train_cfg.update(max_epochs=1, val_interval=1)
    cfg.param_scheduler = [one for one in cfg.get("param_scheduler", []) if not one.get("begin")] or None
    cfg.default_hooks.checkpoint.update(save_optimizer=False, save_best=None, rule=None)
    cfg.dump(work / "config.py")
    return work / "config.py", is_detector, is_paired


def whole_image(images):
    return [[[0, 0, 40, 40, 0.3 + image.float().mean().item() / 400, 0]] for image in images]


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config(name, scenes, pairs, two_ranks, tmp_path, monkeypatch):
    config, is_detector, is_paired = shrink(name, scenes, pairs, tmp_path)
    reached = set()

    def watch_gradients(self, runner):
        learning = {key: p for key, p in runner.model.named_parameters() if p.requires_grad}
        reached.update(learning)
        for key, parameter in learning.items():
            parameter.register_hook(lambda gradient, key=key: reached.discard(key))

    monkeypatch.setattr(Hook, "before_train", watch_gradients)
    run("train", config)
    assert not reached, "these parameters got no gradient"
    checkpoint = tmp_path / "epoch_1.pth"
    test = ["test", config, checkpoint, *["--dds", "fog@both:3" if is_paired else "fog:3"] * is_detector]
    run(*test)
    metrics = logged_metrics(tmp_path)
    assert all(map(math.isfinite, metrics.values()))

    # Two steps, since it is the second that fails if a parameter went unused in the first.
    only_steps = ["train_cfg.max_epochs=2", "val_cfg=None", "val_dataloader=None", "val_evaluator=None"]
    only_steps += ["default_hooks.checkpoint.interval=-1", "default_hooks.checkpoint.save_last=False"]
    two_ranks("train", config, "--work-dir", tmp_path / "two", "--cfg-options", *only_steps)
    two_ranks(*test, "--work-dir", tmp_path / "two")
    shared = logged_metrics(tmp_path / "two")
    assert shared.keys() == metrics.keys() and all(map(math.isfinite, shared.values()))

    if is_detector:
        cells = ["--corruptions", "fog@both" if is_paired else "fog", "--severities", 3]
        run("sweep", config, "--checkpoint", checkpoint, *cells, "--no-report", "--out", tmp_path)
        assert json.loads((tmp_path / "results.json").read_text())["images"] == 2 and 0 <= metrics["dds/dds"] <= 1
    if is_detector and not is_paired:
        assert (
            "bboxes"
            in DetInferencer(str(config), str(checkpoint), show_progress=False)(np.zeros((70, 90, 3), np.uint8))[
                "predictions"
            ][0]
        )
        with video_writer(tmp_path / "in.mp4", 90, 70, Fraction(30)) as write:
            write(np.zeros((70, 90, 3), np.uint8), Fraction(0))
        run(
            "infer-video",
            "-c",
            config,
            "-r",
            checkpoint,
            "--input",
            tmp_path / "in.mp4",
            "--output",
            tmp_path / "out.mp4",
        )
    checkpoint.unlink()


def test_the_tools_for_pairs(scenes, pairs, tmp_path, capsys):
    config, _, _ = shrink(SMALL_COXNET, scenes, pairs, tmp_path, {"model.test_cfg.score_thr": 0.001})
    run("train", "--config", config, "--seed", 0)
    checkpoint = tmp_path / "epoch_1.pth"
    run(
        "test",
        "--config",
        config,
        "--checkpoint",
        checkpoint,
        "--eval",
        "bbox",
        "--cfg-options",
        "model.tdr_knockout=True",
    )
    assert "tiny/bbox_mAP_50_tiny1" in logged_metrics(tmp_path)
    run("relevance", config, checkpoint, "--out", tmp_path / "maps")
    assert json.loads((tmp_path / "maps/auc.json").read_text())["auc"].keys() == {"relevance", "LL", "LH", "HL", "HH"}
    run(
        "infer-pair",
        config,
        checkpoint,
        pairs / "visible/00200D.png",
        pairs / "infrared/00200D.png",
        "--conf",
        0,
        "--out",
        tmp_path / "pair.png",
    )
    assert json.loads(capsys.readouterr().out.splitlines()[-1])[0]["class_name"] == "person"
    folders = ["--images", pairs / "visible", "--thermal", pairs / "infrared"]
    run(
        "sweep",
        config,
        "--checkpoint",
        checkpoint,
        *folders,
        "--corruptions",
        "dropped@thermal",
        "misalignment",
        "--out",
        tmp_path,
    )
    assert json.loads((tmp_path / "results.json").read_text())["summary"]["cells"] == 1 + 5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (SMALL_COXNET, {"model.tdr_loss_weight": 0.0}),
        (SMALL_COXNET, {"model.tdr_hm_min_sigma": 0.5}),
        (SMALL_COXNET, {"model.tdr_levels": (0, 1, 2, 3)}),
        *((name, {}) for name in ("rtdetrv2_r18vd_180e_dut", "vres_tiny_scenes", "ddsrn_small_cpu", "restorer_l1")),
    ],
)
def test_every_model_and_ablation_validates_and_saves_on_two_ranks(name, options, scenes, pairs, two_ranks, tmp_path):
    config, _, _ = shrink(name, scenes, pairs, tmp_path, options)
    launch = on_two_ranks if name == "vres_tiny_scenes" else two_ranks  # one of them starts as users' runs do
    schedule = ["train_cfg.max_epochs=2", "train_cfg.val_interval=2", "default_hooks.checkpoint.interval=2"]
    launch("train", config, "--cfg-options", *schedule)
    assert load_from_mmdds(str(tmp_path / "epoch_2.pth"))["meta"]["iter"] == 2
