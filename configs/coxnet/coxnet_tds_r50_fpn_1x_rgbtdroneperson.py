_base_ = "coxnet_r50_fpn_1x_rgbtdroneperson.py"

model = dict(clfm_mode="up_tdr", tdr_levels=(0,), tdr_loss_weight=0.01, tdr_hm_min_sigma=1.0, tdr_knockout=False)
work_dir = "work_dir/coxmamba/rgbtdroneperson/coxnet_tds"  # where the published commands look
