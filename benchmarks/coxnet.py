"""COXNet at batch 8 and 512x640: the training step, the losses' share of it, inference, and the cost of TDS."""

import tempfile

import torch
from timing import DEVICE, pipelined, seconds, training_batch, training_step, verdict, weights_for

import mmdds
import mmdds.plugin
from mmdds.engine.config_edits import load_config

BASELINE, TDS = "coxnet_r50_fpn_1x_rgbtdroneperson", "coxnet_tds_r50_fpn_1x_rgbtdroneperson"
SIZE, REPEATS = ((8, 6, 512, 640), (15, 4)) if DEVICE == "cuda" else ((2, 6, 64, 64), (1, 1))


def losses_alone(model, batch):
    """Assignment, every loss, and their backward pass down to the network's outputs."""
    data = model.data_preprocessor(batch, True)
    with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16, DEVICE == "cuda"):
        outputs = [output.requires_grad_() for output in model.network(data["inputs"])]
    return seconds(
        lambda: torch.autograd.grad(sum(model.loss_by_outputs(outputs, data["data_samples"]).values()), outputs),
        *REPEATS,
    )


def inference_seconds(name):
    cfg = load_config(name)
    with tempfile.TemporaryDirectory() as folder:
        predictor = mmdds.build_predictor(cfg, weights_for(cfg, folder))
    predictor.head.gfl_cls.bias.data -= 2  # a few candidates for NMS, as after training, and not every anchor
    pairs = torch.randint(256, SIZE, dtype=torch.uint8, device=DEVICE)
    return pipelined(lambda: predictor(pairs), REPEATS[0])


if __name__ == "__main__":
    batch = training_batch(*SIZE, objects=12, side=12)
    eager = seconds(training_step(load_config(TDS, {"optim_wrapper.type": "OptimWrapper"}), batch, False)[0], *REPEATS)
    without_tds = seconds(training_step(load_config(BASELINE), batch, True)[0], *REPEATS)
    step, model = training_step(load_config(TDS), batch, True)
    mixed, losses = seconds(step, *REPEATS), losses_alone(model, batch)
    verdict(f"step: {mixed * 1e3:.1f} ms as shipped, {eager * 1e3:.1f} ms in eager float32", eager / mixed, 2)
    verdict(f"losses and assigner: {losses * 1e3:.1f} ms", 100 * losses / mixed, 20, "%", at_most=True)
    verdict("TDS in training", 100 * (mixed / without_tds - 1), 5, "%", at_most=True)
    plain, with_tds = map(inference_seconds, (BASELINE, TDS))
    verdict("inference", SIZE[0] / with_tds, 300, " pairs/s")
    verdict("TDS in inference", 100 * (with_tds / plain - 1), 5, "%", at_most=True)
