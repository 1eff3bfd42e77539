# With the 15 standard corruptions on half of the images. Score it on others: --corruptions held_out extra.
_base_ = "vres_40e_halmstad.py"

_base_.train_dataloader.dataset.pipeline.insert(1, dict(type="ApplyCorruption", corruption="standard", prob=0.5))
