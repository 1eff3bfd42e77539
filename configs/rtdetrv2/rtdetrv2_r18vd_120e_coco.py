_base_ = ["_rtdetrv2.py", "../_base_/datasets/coco.py"]

default_checkpoint = "hf://PekingU/rtdetr_v2_r18vd"
model = dict(bbox_head=dict(excuse_ignored=False))
train_dataloader = _base_.train_loading
val_dataloader = _base_.test_loading
test_dataloader = val_dataloader
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=117), dict(type="CudaGraphHook")]
