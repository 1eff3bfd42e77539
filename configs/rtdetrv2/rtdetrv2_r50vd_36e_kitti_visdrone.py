# A teacher for DDSRN: the COCO model, fine-tuned at 960 pixels.
_base_ = ["_rtdetrv2.py", "../_base_/datasets/kitti_visdrone.py"]

load_from = "hf://PekingU/rtdetr_v2_r50vd"
model = dict(
    backbone=dict(
        depth=50, frozen_stages=0, norm_eval=True, norm_cfg=dict(type="BN", requires_grad=False), init_cfg=None
    ),
    neck=dict(in_channels=[512, 1024, 2048], hidden_channels=256),
    bbox_head=dict(num_classes=6, num_layers=6),
)
_base_.train_loading.dataset.pipeline[2].scale = (960, 960)
_base_.stop_augmenting.switch_pipeline[2].scale = (960, 960)
_base_.test_loading.dataset.pipeline[1].scale = (960, 960)
train_dataloader = _base_.train_loading
val_dataloader = _base_.test_loading
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=36)
optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.1))
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=33)]
