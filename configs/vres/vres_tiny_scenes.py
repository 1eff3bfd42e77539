# The demo: a small VRes that learns the generated scenes in a minute on a CPU.
_base_ = ["_vres.py", "../_base_/datasets/vres_folders.py"]

model = dict(
    backbone=dict(mid_scale=8, down_sample=4, attention_stages=1),
    bbox_head=dict(num_classes=3, in_channels=40, size_prior=0.3),
)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="Resize", scale=(96, 96), keep_ratio=False),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(96, 96), keep_ratio=False),
    dict(type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")),
]
scenes = dict(data_root="work_dirs/demo/data/", metainfo=dict(classes=("disc", "block", "wedge")))
train_dataloader = dict(num_workers=0, dataset=dict(pipeline=train_pipeline, **scenes))
val_dataloader = dict(batch_size=20, num_workers=0, dataset=dict(pipeline=test_pipeline, **scenes))
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=6, val_interval=3)
optim_wrapper = dict(optimizer=dict(lr=6e-3))
