"""The half-precision paths that a GPU takes by default, on whichever devices there are."""

import pytest
import torch

import mmdds
from tests.references import data_sample, random_model, reference_image

MODELS = ["vres_tiny_scenes", "rtdetrv2_r18vd_180e_dut", "coxnet_tds_r18_cpu_msrs"]


@pytest.mark.parametrize("config", MODELS)
def test_losses_are_float32_and_finite_under_bfloat16(config, device):
    model = random_model(config)[0].to(device)
    images = reference_image("half", (2, getattr(model, "input_channels", 3), 32, 64)).to(device)
    samples = [
        data_sample(boxes, [0] * len(boxes), (32, 64)).to(device) for boxes in ([[3, 3, 30, 28], [9, 2, 9, 20]], [])
    ]
    with torch.autocast(device.type, torch.bfloat16):
        losses = model.loss(images, samples)
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())


@pytest.mark.parametrize("config", [*MODELS, "detr_r50_coco_native"])
def test_float16_inference_stays_near_float32(config, tmp_path, device):
    model, cfg = random_model(config, {"model.test_cfg.score_thr": 0})
    cfg.test_dataloader.dataset.pipeline[1] = dict(type="Resize", scale=(64, 32))
    torch.save(model.state_dict(), tmp_path / "model.pth")
    images = (reference_image("half", (1, getattr(model, "input_channels", 3), 32, 64)) * 255).byte()
    full, half = (mmdds.build_predictor(cfg, tmp_path / "model.pth", device, kind) for kind in ("float32", "float16"))
    for _ in range(5 if device.type == "cuda" else 1):  # until it runs as a graph
        found = half(images)
    assert found.dtype == torch.float32
    torch.testing.assert_close(found[0, :3, 4], full(images)[0, :3, 4], rtol=0.03, atol=0)
