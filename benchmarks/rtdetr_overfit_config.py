# RT-DETRv2-R18 learns 8 Halmstad frames by heart on a CPU, from random weights. Run it with tools/train.py.
_base_ = "../configs/rtdetrv2/rtdetrv2_r18vd_100e_halmstad.py"

frames = dict(include=None, exclude=None, indices=list(range(20, 340, 40)))
_base_.plain_pipeline[2].scale = _base_.test_pipeline[1].scale = (320, 256)
loading = dict(num_workers=0, persistent_workers=False, pin_memory=False)
train_dataloader = dict(
    loading, batch_size=4, dataset=dict(frames, pipeline=[*_base_.plain_pipeline[:3], _base_.plain_pipeline[4]])
)
val_dataloader = dict(loading, dataset=dict(frames, pipeline=_base_.test_pipeline))
test_dataloader = val_dataloader
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", begin=40, convert_to_iter_based=True),
]
train_cfg = dict(max_epochs=80, val_interval=20)
default_hooks = dict(checkpoint=dict(interval=80))
custom_hooks = _base_.hooks
