_base_ = "rtdetrv2_r18vd_120e_coco.py"

default_checkpoint = "hf://PekingU/rtdetr_v2_r34vd"
model = dict(
    data_preprocessor=dict(batch_augments=[dict(_base_.multi_scale, stop_epoch=117)]),
    backbone=dict(depth=34, init_cfg=dict(checkpoint=_base_.weights_url + "ResNet34_vd_pretrained_from_paddle.pth")),
    bbox_head=dict(num_layers=4),
)
optim_wrapper = dict(paramwise_cfg=dict(backbone_lr_mult=0.5, bias_decay_mult=0))
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=117)]
