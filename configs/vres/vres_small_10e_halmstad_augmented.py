# Fine-tunes the small VRes with the 15 standard corruptions on half of the images. Score it on others:
# --corruptions held_out extra.
_base_ = "vres_small_20e_halmstad.py"

load_from = "work_dirs/vres_small_20e_halmstad/epoch_20.pth"
_base_.train_dataloader.dataset.pipeline.insert(1, dict(type="ApplyCorruption", corruption="standard", prob=0.5))
train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
