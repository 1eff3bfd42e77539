# Small enough to train on a CPU: ResNet-18s, 64 channels, and windows of the pairs.
_base_ = "coxnet_tds_r50_fpn_40e_msrs.py"

resnet = dict(depth=18, init_cfg=dict(checkpoint="hf://timm/resnet18.a1_in1k"))
pyramid = dict(in_channels=[64, 128, 256, 512], out_channels=64)
model = dict(
    backbone=resnet,
    thermal_backbone=resnet,
    neck=pyramid,
    thermal_neck=pyramid,
    bbox_head=dict(channels=64, stacked_convs=2),
)

# Shrinking the pairs would save as much time as cropping them, but loses the small people.
_base_.train_dataloader.dataset.pipeline[2:4] = [
    dict(type="RandomResize", scale=(640, 512), ratio_range=(0.7, 1.2), keep_ratio=True),
    dict(type="RandomCrop", crop_size=(256, 256)),
    dict(type="FilterAnnotations", min_gt_bbox_wh=(2, 2)),
]
train_dataloader = dict(batch_size=4, num_workers=1, pin_memory=False)
val_dataloader = dict(num_workers=0)
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=30, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
default_hooks = dict(checkpoint=dict(interval=10))
