# Tests each image at its own size, which is about three times as fast on COCO and a little less accurate.
_base_ = "detr_r50_coco.py"

test_pipeline = [_base_.test_pipeline[0], dict(type="Resize", scale_factor=1.0), _base_.test_pipeline[2]]
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
