# Half the width and half the image size, without attention: minutes on a CPU.
_base_ = "vres_40e_halmstad.py"

model = dict(backbone=dict(mid_scale=8, down_sample=4, attention_stages=0), bbox_head=dict(in_channels=40))
_base_.train_dataloader.dataset.pipeline[3].scale = (320, 256)
_base_.val_dataloader.dataset.pipeline[1].scale = (320, 256)
_base_.test_dataloader.dataset.pipeline[1].scale = (320, 256)
train_dataloader = dict(batch_size=4, num_workers=0, persistent_workers=False)
val_dataloader = dict(num_workers=0)
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=20, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=4e-3))
