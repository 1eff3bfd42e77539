"""For `make check-older-stack`: MMDetection's own scripts, started directly, on a compiled mmcv."""

import subprocess
import sys
from pathlib import Path

import mmcv._ext
import mmdet
import pytest

from tests.commands import logged_metrics
from tests.test_configs import shrink

TOOLS = Path(mmdet.__file__).parent / ".mim" / "tools"
DDS = ["test_evaluator.type=DDSMetric", "custom_hooks.0.type=DDSHook", "custom_hooks.0.corruption=fog"]


def test_the_compiled_ops_are_used():
    assert mmcv._ext.__file__.endswith(".so")


@pytest.mark.parametrize(
    "name", ["vres_tiny_scenes", "detr_r50_coco", "rtdetrv2_r18vd_180e_dut", "coxnet_tds_r18_cpu_msrs", "restorer_l1"]
)
def test_train_resume_and_test(name, scenes, pairs, tmp_path):
    config, is_detector, _ = shrink(name, scenes, pairs, tmp_path)

    def tool(script, *arguments):
        finished = subprocess.run([sys.executable, TOOLS / script, config, *arguments], capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr[-3000:]

    tool("train.py", "--cfg-options", "default_hooks.checkpoint.save_optimizer=True")
    if is_detector:
        tool("train.py", "--resume", "--cfg-options", "train_cfg.max_epochs=2")
    tool("test.py", tmp_path / f"epoch_{1 + is_detector}.pth", *["--cfg-options", *DDS] * is_detector)
    assert ("dds/dds" if is_detector else "restoration/PSNR") in logged_metrics(tmp_path)
