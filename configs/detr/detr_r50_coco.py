# MMDetection's DETR with the original authors' COCO weights, and a short schedule for fine-tuning them.
_base_ = ["../_base_/runtime.py", "../_base_/datasets/coco.py"]

default_checkpoint = "hf://facebook/detr-resnet-50"
load_from = default_checkpoint

attention = dict(
    embed_dims=256, num_heads=8, attn_drop=0.1, dropout_layer=dict(type="Dropout", drop_prob=0.1), batch_first=True
)
feed_forward = dict(embed_dims=256, feedforward_channels=2048, ffn_drop=0.1)
model = dict(
    type="DETR",
    num_queries=100,
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
    backbone=dict(
        type="ResNet", depth=50, out_indices=(3,), frozen_stages=1, norm_cfg=dict(type="BN", requires_grad=False)
    ),
    neck=dict(type="ChannelMapper", in_channels=[2048], out_channels=256, kernel_size=1, act_cfg=None),
    encoder=dict(num_layers=6, layer_cfg=dict(self_attn_cfg=attention, ffn_cfg=feed_forward)),
    decoder=dict(num_layers=6, layer_cfg=dict(self_attn_cfg=attention, cross_attn_cfg=attention, ffn_cfg=feed_forward)),
    positional_encoding=dict(num_feats=128, normalize=True),
    bbox_head=dict(
        type="DETRHead", num_classes=80, loss_cls=dict(type="CrossEntropyLoss", bg_cls_weight=0.1, class_weight=1.0)
    ),
    train_cfg=dict(
        assigner=dict(
            type="HungarianAssigner",
            match_costs=[
                dict(type="ClassificationCost", weight=1.0),
                dict(type="BBoxL1Cost", weight=5.0, box_format="xywh"),
                dict(type="IoUCost", weight=2.0, iou_mode="giou"),
            ],
        )
    ),
    test_cfg=dict(max_per_img=100),
)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomChoiceResize", scales=[(1333, side) for side in range(480, 801, 32)], keep_ratio=True),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")),
]
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-5, weight_decay=1e-4),
    clip_grad=dict(max_norm=0.1),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
)
