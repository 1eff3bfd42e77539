# A short schedule from random weights, for a few hundred frames.
_base_ = ["_rtdetrv2.py", "../_base_/datasets/halmstad.py"]

model = dict(backbone=dict(init_cfg=None), bbox_head=dict(num_classes=1))
train_dataloader = _base_.train_loading
val_dataloader = _base_.test_loading
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=100, val_interval=100)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=100),
    dict(type="CosineAnnealingLR", begin=60, eta_min_ratio=0.05, convert_to_iter_based=True),
]
default_hooks = dict(checkpoint=dict(interval=50, save_best=None))
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=90), dict(type="CudaGraphHook")]
