_base_ = "rtdetrv2_r18vd_120e_coco.py"

default_checkpoint = "hf://PekingU/rtdetr_v2_r50vd"
model = dict(
    data_preprocessor=dict(batch_augments=[dict(_base_.multi_scale, stop_epoch=71)]),
    backbone=dict(
        depth=50,
        frozen_stages=0,
        norm_eval=True,
        norm_cfg=dict(type="BN", requires_grad=False),
        init_cfg=dict(checkpoint=_base_.weights_url + "ResNet50_vd_ssld_v2_pretrained_from_paddle.pth"),
    ),
    neck=dict(in_channels=[512, 1024, 2048], hidden_channels=256),
    bbox_head=dict(num_layers=6),
)
train_cfg = dict(max_epochs=72)
optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.1))
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=71)]
