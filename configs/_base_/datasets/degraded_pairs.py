# Clean and corrupted windows of any folder of images, a fifth of which is held out.
pairs = dict(type="DegradedPairDataset", data_root="data/images/", crop=(320, 320))
loading = dict(batch_size=16, num_workers=8, pin_memory=True, collate_fn=dict(type="collate_by_size"))
train_dataloader = dict(
    loading,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(pairs, part="train", pairs_per_image=10),
)
val_dataloader = dict(
    loading,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(pairs, part="val", pairs_per_image=25, fixed=True),
)
test_dataloader = val_dataloader
