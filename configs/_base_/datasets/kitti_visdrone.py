# KITTI + VisDrone, as `mmdds merge --preset kitti-visdrone` writes it.
data_root = "data/kitti_visdrone/"
metainfo = dict(classes=("pedestrian", "person", "bicycle", "car", "van", "truck"))

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="coco", ann_file="train.json"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="DetectionDataset",
        data_root=data_root,
        metainfo=metainfo,
        format="coco",
        ann_file="val.json",
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
