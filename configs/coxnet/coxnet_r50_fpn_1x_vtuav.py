_base_ = "_coxnet.py"

model = dict(
    data_preprocessor=dict(
        mean=[83.20, 92.24, 97.70], std=[57.77, 57.41, 57.69], thermal_mean=134.84, thermal_std=81.58
    )
)
source = dict(data_root="data/VTUAV-det/", format="coco")
train_dataloader = dict(dataset=dict(source, split="train", ann_file="train_ir.json"))
val_dataloader = dict(dataset=dict(source, split="test", ann_file="val_ir.json"))
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
