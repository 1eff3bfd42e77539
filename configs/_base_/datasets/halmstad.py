# Frames of the Halmstad drone clips: img/V_DRONE_<clip>_<frame>.jpg and xml/.
_base_ = "_loaders.py"

data_root = "data/halmstad/"
metainfo = dict(classes=("UAV",))
held_out_clips = "_[0-9][0-9][05]_"  # those whose number divides by 5

labels = dict(data_root=data_root, metainfo=metainfo, format="voc")
train_dataloader = dict(dataset=dict(labels, exclude=held_out_clips))
val_dataloader = dict(dataset=dict(labels, include=held_out_clips))
test_dataloader = val_dataloader
