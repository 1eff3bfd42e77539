import mmcv.ops
import pytest
import torch
import torchvision
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttnFunction, multi_scale_deformable_attn_pytorch
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from mmdet.registry import MODELS
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config
from mmengine.optim import OptimWrapper
from mmengine.registry import init_default_scope
from mmengine.runner import set_random_seed

import mmdds

NEGATIVE_IOU = {"model.bbox_head.loss_bbox.type": "NegativeIoULoss", "model.bbox_head.reg_decoded_bbox": True}


@pytest.mark.parametrize(
    ("base", "options"),
    [
        ("retinanet/retinanet_r18_fpn_1x_coco.py", {"model.test_cfg.score_thr": 0}),
        ("retinanet/retinanet_r18_fpn_1x_coco.py", {"model.test_cfg.score_thr": 0, **NEGATIVE_IOU}),
        ("faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", {"model.test_cfg.rcnn.score_thr": 0}),
        ("dino/dino-4scale_r50_8xb2-12e_coco.py", {"model.num_queries": 50, "model.encoder.num_layers": 1}),
    ],
)
def test_a_stock_config_trains_a_step_and_predicts(base, options, tmp_path, device):
    (tmp_path / "mine.py").write_text(f"_base_ = 'mmdet::{base}'")
    cfg = Config.fromfile(tmp_path / "mine.py")
    cfg.merge_from_dict(options)
    init_default_scope("mmdet")
    set_random_seed(0)
    model = MODELS.build(cfg.model).to(device)
    weight = model.backbone.layer4[0].conv1.weight
    before = weight.clone()
    optimiser = OptimWrapper(torch.optim.Adam(model.parameters(), 1e-5))  # whose step is never lost to rounding
    losses = model.train_step(demo_mm_inputs(1, [[3, 96, 128]], num_items=[2]), optimiser)
    assert losses["loss"].isfinite() and not torch.equal(before, weight)
    with torch.no_grad():
        (sample,) = model.eval().test_step(demo_mm_inputs(1, [[3, 96, 128]]))
    assert len(sample.pred_instances) > 0 and sample.pred_instances.bboxes.isfinite().all()


def assert_same_function(first, second, *inputs):
    results = []
    for function in (first, second):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        output = function(*leaves)
        results.append([output, *torch.autograd.grad(output.square().sum(), leaves)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_stand_in_ops_have_the_right_values_and_gradients(device):
    torch.manual_seed(0)
    labels = torch.tensor([0, 2, 3, 1], device=device)
    assert_same_function(
        lambda x: mmcv.ops.sigmoid_focal_loss(x, labels, 2.0, 0.25, None, "none"),
        lambda x: py_sigmoid_focal_loss(x, torch.eye(4, device=device)[labels, :3], reduction="none"),
        torch.randn(4, 3, device=device),
    )
    rois = torch.tensor([[0, 1.0, 2, 9, 13]], device=device)
    assert_same_function(
        lambda x: mmcv.ops.RoIAlign(3, 0.5)(x, rois),
        lambda x: torchvision.ops.roi_align(x, rois, 3, 0.5, aligned=True),
        torch.randn(1, 2, 8, 8, device=device),
    )
    shapes = torch.tensor([[2, 3]], device=device)
    assert_same_function(
        lambda value, at, weights: MultiScaleDeformableAttnFunction.apply(value, shapes, shapes[0], at, weights, 64),
        lambda value, at, weights: multi_scale_deformable_attn_pytorch(value, shapes, at, weights),
        *(torch.rand(shape, device=device) for shape in [(1, 6, 2, 4), (1, 5, 2, 1, 3, 2), (1, 5, 2, 1, 3)]),
    )


def test_any_other_op_names_itself_and_the_cure():
    with pytest.raises(mmdds.InputError, match=r"compiled op softnms.*mim install"):
        mmcv.ops.soft_nms(torch.rand(2, 4), torch.rand(2))
