# The same from stored labels. Run `mmdds label-pairs` on this config first.
_base_ = "ddsrn_detr_folder.py"

train_dataloader = dict(dataset=dict(label_file="work_dirs/ddsrn_labels/train.jsonl", stored_per_image=150))
val_dataloader = dict(dataset=dict(label_file="work_dirs/ddsrn_labels/val.jsonl"))
test_dataloader = val_dataloader
