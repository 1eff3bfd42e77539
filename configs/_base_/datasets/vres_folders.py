# Labels as `class x y h w` lines: {train,val}/{images,labels}/. For YOLO's `class x y w h`, set format="yolo".
_base_ = "_loaders.py"

data_root = "data/"
metainfo = dict(classes=("object",))

labels = dict(data_root=data_root, metainfo=metainfo, format="vres")
train_dataloader = dict(dataset=dict(labels, split="train"))
val_dataloader = dict(dataset=dict(labels, split="val"))
test_dataloader = val_dataloader
