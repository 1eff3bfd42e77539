# DUT Anti-UAV detection: {train,val}/{img,xml}/.
_base_ = "_loaders.py"

data_root = "data/DUT_AntiUAV_Det/"
metainfo = dict(classes=("drone",))

labels = dict(data_root=data_root, metainfo=metainfo, format="voc", class_map=dict(UAV="drone"))
train_dataloader = dict(dataset=dict(labels, split="train"))
val_dataloader = dict(dataset=dict(labels, split="val"))
test_dataloader = val_dataloader
