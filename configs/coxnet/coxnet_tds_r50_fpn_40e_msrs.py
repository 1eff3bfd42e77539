# YOLO-labelled pairs: visible/, infrared/ and labels_infrared/. Neighbouring frames look alike, so whole runs of
# numbers are held out.
_base_ = "_coxnet.py"

model = dict(
    data_preprocessor=dict(mean=[55.5, 63.6, 54.2], std=[57.4, 58.1, 58.8], thermal_mean=23.7, thermal_std=20.7),
    bbox_head=dict(num_classes=1),
    clfm_mode="up_tdr",
    # People at street level span many band cells, so the relevance map gets a wider target than for drone views.
    tdr_hm_min_sigma=4.0,
    tdr_loss_weight=0.1,
)
held_out = "^0(02|05|08|13)"
source = dict(data_root="data/msrs/", format="yolo", ann_file="labels_infrared/", metainfo=dict(classes=("person",)))
train_dataloader = dict(drop_last=True, dataset=dict(source, exclude=held_out))
val_dataloader = dict(dataset=dict(source, include=held_out))
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=40, val_interval=40)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-4, weight_decay=0.05))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, convert_to_iter_based=True),
]
default_hooks = dict(checkpoint=dict(interval=40))
