_base_ = "restorer_l1.py"

model = dict(loss_perceptual=dict(type="LPIPSLoss", net="vgg", loss_weight=0.1))
