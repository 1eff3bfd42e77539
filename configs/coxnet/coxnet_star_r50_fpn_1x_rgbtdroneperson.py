# COXNet*: one more level, at stride 4.
_base_ = "coxnet_r50_fpn_1x_rgbtdroneperson.py"

model = dict(
    neck=dict(start_level=1, num_outs=5),
    thermal_neck=dict(start_level=0, num_outs=5),
    offset_kernels=(9, 7, 5, 3, 1),
    bbox_head=dict(strides=(4, 8, 16, 32, 64)),
)
