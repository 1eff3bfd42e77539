# Pascal VOC: JPEGImages/, Annotations/ and the lists in ImageSets/Main/.
_base_ = "_loaders.py"

data_root = "data/VOCdevkit/VOC2012/"
# fmt: off
metainfo = dict(classes=(
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog",
    "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
))
# fmt: on

labels = dict(data_root=data_root, metainfo=metainfo, format="voc")
train_dataloader = dict(dataset=dict(labels, split="train"))
val_dataloader = dict(dataset=dict(labels, split="val"))
test_dataloader = val_dataloader
