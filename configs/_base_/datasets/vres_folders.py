# Labels as `class x y h w` lines: {train,val}/{images,labels}/. For YOLO's `class x y w h`, set format="yolo".
data_root = "data/"
metainfo = dict(classes=("object",))

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="vres", split="train"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="vres", split="val", test_mode=True
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
