# The detector of the adverse-weather UAV benchmark: the COCO model, fine-tuned on DUT Anti-UAV.
_base_ = ["_rtdetrv2.py", "../_base_/datasets/dut_anti_uav.py"]

load_from = "hf://PekingU/rtdetr_v2_r18vd"
model = dict(bbox_head=dict(num_classes=1))
train_dataloader = _base_.train_loading
val_dataloader = _base_.test_loading
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=180)
custom_hooks = [*_base_.hooks, dict(_base_.stop_augmenting, switch_epoch=177), dict(type="CudaGraphHook")]
