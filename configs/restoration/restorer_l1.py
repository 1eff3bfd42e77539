# A small restorer for noise and JPEG, trained by L1 alone on any folder of images.
_base_ = ["../_base_/runtime.py", "../_base_/datasets/degraded_pairs.py"]

model = dict(type="Restorer", width=32)
task = dict(crop=(192, 192), corruptions=["noise", "jpeg_compression"])
train_dataloader = dict(dataset=task)
val_dataloader = dict(dataset=dict(task, pairs_per_image=4))
test_dataloader = val_dataloader

val_evaluator = dict(type="RestorationMetric")
test_evaluator = val_evaluator
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20, val_interval=5)
optim_wrapper = dict(
    type="AutoAmpOptimWrapper", optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0), clip_grad=dict(max_norm=1)
)
param_scheduler = [dict(type="OneCycleLR", eta_max=1e-3, pct_start=0.1, by_epoch=False)]
