"""RT-DETRv2-R18 at 640x640 against transformers: inference, training, and the data pipeline that feeds it."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import torch
import transformers
from PIL import Image
from timing import DEVICE, photograph, pipelined, seconds, training_batch, training_step, verdict, weights_for

import mmdds
import mmdds.plugin
from mmdds.engine.config_edits import load_config
from mmdds.ops.boxes import corners_to_centres

CONFIG = load_config("rtdetrv2_r18vd_120e_coco")


def peer():
    sizes = dict(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", out_indices=[2, 3, 4])
    r18 = dict(encoder_in_channels=[128, 256, 512], hidden_expansion=0.5, decoder_layers=3, num_labels=80)
    backbone = dict(backbone_config=transformers.RTDetrResNetConfig(**sizes), freeze_backbone_batch_norms=False)
    return transformers.RTDetrV2ForObjectDetection(transformers.RTDetrV2Config(**backbone, **r18)).to(DEVICE)


@torch.no_grad()
def inference():
    """Ours runs from 8-bit pixels to decoded boxes; the peer is timed on its forward pass alone."""
    on_gpu, model = DEVICE == "cuda", peer().eval()
    model = model.half() if on_gpu else model
    batches = {
        size: torch.randint(256, (size, 3, 640, 640), dtype=torch.uint8, device=DEVICE)
        for size in ((1, 16, 64) if on_gpu else (1, 4))
    }
    calls = {size: 10 if on_gpu and size > 1 else 1 for size in batches}

    def timed(work, size):
        return (
            pipelined(work, calls[size]) if calls[size] > 1 else seconds(work, 20 if on_gpu else 3, 5 if on_gpu else 1)
        )

    theirs = {size: timed(lambda x=(x / 255).to(model.dtype): model(x), size) for size, x in batches.items()}  # noqa: B008
    with tempfile.TemporaryDirectory() as folder:
        predictor = mmdds.build_predictor(CONFIG, weights_for(CONFIG, folder))
    for size, images in batches.items():
        ours = timed(lambda images=images: predictor(images), size)
        title = f"batch {size}: mmdds {ours * 1e3:.1f} ms, transformers {theirs[size] * 1e3:.1f} ms"
        verdict(title, theirs[size] / ours, (5 if size == 1 else 3) if on_gpu else 1.5)


def training():
    size = 16 if DEVICE == "cuda" else 1
    batch, model = training_batch(size, 3, 640, 640, 7, 80), peer().train()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-7, fused=DEVICE == "cuda")
    truth = [sample.gt_instances.to(DEVICE) for sample in batch["data_samples"]]
    labels = [dict(class_labels=one.labels, boxes=corners_to_centres(one.bboxes / 640)) for one in truth]
    images = torch.stack(batch["inputs"]).to(DEVICE) / 255

    def their_step():
        with torch.autocast(DEVICE, torch.bfloat16, DEVICE == "cuda"):
            loss = model(images, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()

    repeats = (15, 4) if DEVICE == "cuda" else (1, 1)
    ours, theirs = (size / seconds(step, *repeats) for step in (training_step(CONFIG, batch, True)[0], their_step))
    verdict(f"training: mmdds {ours:.1f} images/s, transformers {theirs:.1f}", ours / theirs, 2.5)


def loading():
    from mmengine.registry import init_default_scope
    from mmengine.runner import Runner

    init_default_scope("mmdet")
    workers = min(CONFIG.train_dataloader.num_workers, os.cpu_count())
    for height, width in ((480, 640), (1080, 1920)):
        with tempfile.TemporaryDirectory() as folder:
            for index in range(16):
                Image.fromarray(photograph(height, width, index)).save(f"{folder}/{index}.jpg", quality=92)
                Path(folder, f"{index}.txt").write_text("0 0.5 0.5 0.2 0.2\n0 0.3 0.4 0.02 0.02\n")
            images = dict(type="DetectionDataset", format="yolo", data_root=folder, pipeline=CONFIG.train_pipeline)
            repeated = dict(type="RepeatDataset", times=8 * workers, dataset=images)
            loader = Runner.build_dataloader(dict(CONFIG.train_dataloader, dataset=repeated, num_workers=workers))
            arrivals = [time.perf_counter() for _ in loader][2 * workers - 1 :]
        print(
            f"loading {width}x{height}, {workers} workers: "
            f"{16 * (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]):.0f} images/s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["loading", "training", "inference"])
    for part in parser.parse_args().parts:
        globals()[part]()
