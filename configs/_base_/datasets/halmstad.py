# Frames of the Halmstad drone clips: img/V_DRONE_<clip>_<frame>.jpg and xml/.
data_root = "data/halmstad/"
metainfo = dict(classes=("UAV",))
held_out_clips = "_[0-9][0-9][05]_"  # those whose number divides by 5

train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="DetectionDataset", data_root=data_root, metainfo=metainfo, format="voc", exclude=held_out_clips),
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
        include=held_out_clips,
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="FastCocoMetric")
test_evaluator = val_evaluator
