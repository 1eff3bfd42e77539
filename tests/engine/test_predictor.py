from copy import deepcopy

import numpy as np
import pytest
import torch
from mmdet.apis import inference_detector
from mmdet.registry import MODELS
from mmengine.registry import init_default_scope
from skimage import data

import mmdds
from mmdds.engine.config_edits import load_config
from mmdds.engine.inference.preprocessing import Preprocessing
from mmdds.evaluation.samples import predictions
from mmdds.ops.detections import unpad_detections

PHOTO = np.ascontiguousarray(data.chelsea()[::2, ::2])
BATCH = torch.tensor(np.stack([PHOTO, PHOTO[::-1]])).permute(0, 3, 1, 2).contiguous()
RESIZE = dict(type="Resize", scale=(320, 200), keep_ratio=True)


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([RESIZE], dict(bgr_to_rgb=True, pad_size_divisor=32, pad_value=7)),
        ([dict(type="Resize", scale=(96, 64), backend="pillow")], dict(bgr_to_rgb=True)),
        ([RESIZE, dict(type="Pad", pad_to_square=True, pad_val=dict(img=(1, 50, 114)))], {}),
        ([RESIZE, dict(type="Pad", size=(320, 320), pad_val=dict(img=(1, 50, 114)))], dict(bgr_to_rgb=True)),
    ],
)
def test_batched_preprocessing_is_within_a_level_of_the_pipeline(steps, options, device):
    init_default_scope("mmdet")
    preprocessor = MODELS.build(dict(type="DetDataPreprocessor", mean=[1, 20, 30], std=[2, 2, 2], **options)).to(device)
    prepare = Preprocessing([dict(type="LoadImageFromFile"), *steps, dict(type="PackDetInputs")], preprocessor, 3, [])
    assert prepare.batched
    fast, _ = prepare(BATCH.to(device))
    prepare.batched = False
    written, samples = prepare(BATCH.to(device))
    assert (fast - written).abs().max() <= 0.5 and (fast - written).mean().abs() < 0.1
    assert prepare.geometry(*BATCH.shape[2:]).sample.metainfo == samples[0].metainfo


@pytest.mark.parametrize(
    ("config", "options", "interpolation"),
    [
        ("mmdet::retinanet/retinanet_r18_fpn_1x_coco.py", {}, "bilinear"),
        ("mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", {"model.test_cfg.rpn.max_per_img": 30}, "bicubic"),
        ("detr_r50_coco", {}, "bilinear"),
        ("vres_tiny_scenes", {}, "bicubic"),
    ],
)
def test_detections_are_those_of_mmdetection(config, options, interpolation, tmp_path, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    cfg = load_config(config, options)
    scale = (225, 225) if interpolation == "bilinear" else (120, 120)  # bilinear at this size changes no pixel
    cfg.test_dataloader.dataset.pipeline[1].update(scale=scale, keep_ratio=True, interpolation=interpolation)
    for settings in (cfg.model.test_cfg, cfg.model.test_cfg.get("rcnn", {})):
        settings["score_thr"] = 0.001
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(deepcopy(cfg.model)).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1), layer.weight.data.uniform_(0.7, 1.3)
    torch.save(model.state_dict(), tmp_path / "model.pth")
    model.cfg = cfg
    predictor = mmdds.build_predictor(cfg, tmp_path / "model.pth", device, "float32")
    assert predictor.prepare.batched == (interpolation == "bilinear")
    images = BATCH[..., :225]
    found = unpad_detections(predictor(images).cpu())
    expected = [predictions(inference_detector(model, image.flip(0).permute(1, 2, 0).numpy())) for image in images]
    assert min(map(len, expected)) > 5
    assert mmdds.dds_score(expected, found, score_threshold=0).max() < 0.03
