# The paper's recipe. Its teachers were YOLO26x and RT-DETR-L, fine-tuned at 960 pixels; add a YOLO as
# dict(function="my_module:detect", classes=[...]).
_base_ = "ddsrn_detr_folder.py"

teacher = dict(
    config="rtdetrv2_r50vd_36e_kitti_visdrone", checkpoint="work_dirs/rtdetrv2_r50vd_36e_kitti_visdrone/epoch_36.pth"
)
model = dict(data_preprocessor=dict(teachers=[teacher]))
merged = dict(data_root="data/kitti_visdrone/", part=None, crop=(960, 544), pairs_per_image=1)
train_dataloader = dict(dataset=dict(merged, ann_file="train.json"))
val_dataloader = dict(dataset=dict(merged, ann_file="val.json"))
test_dataloader = val_dataloader
