# RT-DETRv2-R18 and its recipe. The batch of 16 is the total: divide it by the number of GPUs.
_base_ = "../_base_/runtime.py"

weights_url = "https://github.com/lyuwenyu/storage/releases/download/v0.1/"
model = dict(
    type="RTDETR",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[0, 0, 0],
        std=[255, 255, 255],
        bgr_to_rgb=True,
        pad_size_divisor=32,
        non_blocking=True,
    ),
    backbone=dict(
        type="PResNet",
        depth=18,
        out_indices=(1, 2, 3),
        norm_eval=False,
        init_cfg=dict(type="Pretrained", checkpoint=weights_url + "ResNet18_vd_pretrained_from_paddle.pth"),
    ),
    neck=dict(type="HybridEncoder", in_channels=[128, 256, 512], hidden_channels=128),
    bbox_head=dict(type="RTDETRHead", num_classes=80, num_layers=3),
    test_cfg=dict(max_per_img=300),
)
sync_bn = "torch"

load = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
resize = dict(type="Resize", scale=(640, 640), keep_ratio=False, backend="pillow")
flip_and_pack = [dict(type="RandomFlip", prob=0.5), dict(type="PackDetInputs")]
train_pipeline = [*load, dict(type="RTDETRAugment", scale=(640, 640)), *flip_and_pack]
plain_pipeline = [
    *load,
    dict(type="RTDETRAugment", scale=(640, 640), colour_prob=0, zoom_out_prob=0, crop_prob=0),
    *flip_and_pack,
]
test_pipeline = [
    load[0],
    resize,
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")),
]
train_loading = dict(
    num_workers=12, persistent_workers=True, pin_memory=True, drop_last=True, dataset=dict(pipeline=train_pipeline)
)
test_loading = dict(batch_size=16, num_workers=4, dataset=dict(pipeline=test_pipeline))

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=120)
optim_wrapper = dict(
    type="AutoAmpOptimWrapper",
    constructor="GroupedOptimWrapperConstructor",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4),
    paramwise_cfg=dict(norm_decay_mult=0),
    clip_grad=dict(max_norm=0.1),
)
param_scheduler = [dict(type="LinearLR", start_factor=0.0005, by_epoch=False, end=2000)]
auto_scale_lr = dict(enable=False, base_batch_size=16)
default_hooks = dict(checkpoint=dict(save_best="coco/bbox_mAP"))

hooks = [dict(type="GuardHook"), dict(type="EMAHook", ema_type="BatchedEMA", momentum=1e-4, gamma=2000, priority=49)]
stop_augmenting = dict(type="PipelineSwitchHook", switch_pipeline=plain_pipeline)
multi_scale = dict(type="BatchRandomSquareResize", sides=[*range(480, 801, 32), 640, 640])
