# COXNet's network and the 1x recipe, for a total batch of 8. The statistics are RGBTDronePerson's.
_base_ = "../_base_/runtime.py"

resnet = dict(
    type="ResNet", depth=50, norm_eval=True, init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet50.tv_in1k")
)
pyramid = dict(
    type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, add_extra_convs="on_output", num_outs=4
)
model = dict(
    type="COXNet",
    data_preprocessor=dict(
        type="PairDataPreprocessor",
        mean=[115.37, 121.82, 122.63],
        std=[85.13, 89.01, 88.27],
        thermal_mean=93.10,
        thermal_std=50.24,
        pad_size_divisor=32,
        non_blocking=True,
    ),
    backbone=dict(resnet, frozen_stages=1),
    thermal_backbone=dict(resnet, frozen_stages=-1),
    neck=dict(pyramid, start_level=2),
    thermal_neck=dict(pyramid, start_level=1),
    bbox_head=dict(type="COXNetHead", num_classes=3, excuse_ignored=False),
    train_cfg=dict(assigner=dict(type="GeoShapeAssigner", predicted_boxes="deltas")),
    test_cfg=dict(nms_pre=1000, score_thr=0.05, nms=dict(type="nms", iou_threshold=0.3), max_per_img=100),
)

load, resize = dict(type="LoadImagePairFromFile"), dict(type="Resize", scale=(640, 512), keep_ratio=True)
train_pipeline = [
    load,
    dict(type="LoadAnnotations"),
    dict(type="FilterAnnotations", min_gt_bbox_wh=(0.999, 0.999), keep_empty=False),
    resize,
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    load,
    resize,
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")),
]
pairs = dict(type="PairedDataset", metainfo=dict(classes=("person", "rider", "crowd")))
train_dataloader = dict(
    batch_size=8,
    num_workers=8,
    persistent_workers=True,
    pin_memory=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(pairs, filter_cfg=dict(filter_empty_gt=True, min_size=32), pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=8,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(pairs, test_mode=True, pipeline=test_pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="TinyPersonMetric")
test_evaluator = val_evaluator

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12)
optim_wrapper = dict(
    type="AutoAmpOptimWrapper",
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[8, 11], gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
default_hooks = dict(checkpoint=dict(max_keep_ckpts=-1))
custom_hooks = [dict(type="GuardHook"), dict(type="CudaGraphHook")]
