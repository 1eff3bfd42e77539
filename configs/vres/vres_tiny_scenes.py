# The demo: a small VRes that learns the generated scenes in a minute on a CPU.
_base_ = "vres_100e.py"

model = dict(
    backbone=dict(mid_scale=8, down_sample=4, attention_stages=1),
    bbox_head=dict(num_classes=3, in_channels=40, size_prior=0.3),
)
_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = (96, 96)
scenes = dict(data_root="work_dirs/demo/data/", metainfo=dict(classes=("disc", "block", "wedge")))
train_dataloader = dict(num_workers=0, dataset=dict(scenes, pipeline=_base_.train_pipeline))
val_dataloader = dict(batch_size=20, num_workers=0, dataset=dict(scenes, pipeline=_base_.test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=6, val_interval=3)
optim_wrapper = dict(optimizer=dict(lr=6e-3))
