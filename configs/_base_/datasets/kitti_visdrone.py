# KITTI + VisDrone, as `mmdds merge --preset kitti-visdrone` writes it.
_base_ = "_loaders.py"

data_root = "data/kitti_visdrone/"
metainfo = dict(classes=("pedestrian", "person", "bicycle", "car", "van", "truck"))

labels = dict(data_root=data_root, metainfo=metainfo, format="coco")
train_dataloader = dict(dataset=dict(labels, ann_file="train.json"))
val_dataloader = dict(dataset=dict(labels, ann_file="val.json"))
test_dataloader = val_dataloader
