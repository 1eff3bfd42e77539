# DUT Anti-UAV detection: {train,val}/{img,xml}/.
data_root = "data/DUT_AntiUAV_Det/"
metainfo = dict(classes=("drone",))

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="DetectionDataset",
        data_root=data_root,
        metainfo=metainfo,
        format="voc",
        split="train",
        class_map=dict(UAV="drone"),
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="DetectionDataset",
        data_root=data_root,
        metainfo=metainfo,
        format="voc",
        split="val",
        class_map=dict(UAV="drone"),
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
