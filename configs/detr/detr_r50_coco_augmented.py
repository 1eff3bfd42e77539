# Fine-tuning with the 15 standard corruptions on half of the images. Score it on others: --corruptions held_out extra.
_base_ = "detr_r50_coco.py"

default_checkpoint = None
_base_.train_dataloader.dataset.pipeline.insert(1, dict(type="ApplyCorruption", corruption="standard", prob=0.5))
