# The baseline. Any of the three published folder layouts is found below data_root.
_base_ = "_coxnet.py"

# Some of the sizes in the annotation files are not those of the images.
source = dict(data_root="data/RGBTDronePerson/", format="coco", ignore_declared_size=True)
train_dataloader = dict(dataset=dict(source, split="train", ann_file="train_thermal.json"))
val_dataloader = dict(dataset=dict(source, split="val", ann_file="val_thermal.json"))
test_dataloader = val_dataloader
