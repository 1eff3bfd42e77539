# DDSRN on any folder of images, taught live by DETR.
_base_ = ["../_base_/runtime.py", "../_base_/datasets/degraded_pairs.py"]

model = dict(
    type="DDSRN", data_preprocessor=dict(type="TeacherPreprocessor", teachers=[dict(config="detr_r50_coco_native")])
)

val_evaluator = dict(type="DDSRNMetric")
test_evaluator = val_evaluator
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=60)
optim_wrapper = dict(
    type="AutoAmpOptimWrapper",
    constructor="GroupedOptimWrapperConstructor",
    optimizer=dict(type="AdamW", lr=2e-4, weight_decay=0.05),
    clip_grad=dict(max_norm=1),
)
param_scheduler = [dict(type="OneCycleLR", eta_max=2e-4, pct_start=0.3, by_epoch=False)]
default_hooks = dict(checkpoint=dict(save_best="ddsrn/PLCC", rule="greater"))
custom_hooks = [
    dict(type="GuardHook"),
    dict(type="EarlyStoppingHook", monitor="ddsrn/PLCC", rule="greater", min_delta=1e-4, patience=15),
]
