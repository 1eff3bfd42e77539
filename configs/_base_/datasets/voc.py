# Pascal VOC: JPEGImages/, Annotations/ and the lists in ImageSets/Main/.
data_root = "data/VOCdevkit/VOC2012/"
# fmt: off
metainfo = dict(classes=(
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog",
    "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
))
# fmt: on

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="voc", split="train"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="voc", split="val", test_mode=True
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
