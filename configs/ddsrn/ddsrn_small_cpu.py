# A quarter of the width, on small windows, for a CPU. Run `mmdds label-pairs` on this config first.
_base_ = "ddsrn_detr_folder.py"

model = dict(width=16, random_views=True)
loading = dict(num_workers=1, pin_memory=False)
train_dataloader = dict(
    loading,
    dataset=dict(
        crop=(192, 192), label_file="work_dirs/ddsrn_small_labels/train.jsonl", stored_per_image=40, pairs_per_image=10
    ),
)
val_dataloader = dict(
    loading, dataset=dict(crop=(192, 192), label_file="work_dirs/ddsrn_small_labels/val.jsonl", pairs_per_image=20)
)
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=20, val_interval=4)
param_scheduler = [dict(type="OneCycleLR", eta_max=5e-4, pct_start=0.15, by_epoch=False)]
