# Set model_path to the authors' best_model.pt, or to a DDSRN that you have trained. They use weights from 1 to 25.
_base_ = "restorer_l1.py"

model = dict(loss_perceptual=dict(type="DDSRNFeatureLoss", model_path="checkpoints/best_model.pt", loss_weight=5.0))
