"""`mmdds.sweep` against MMDetection's test loop, in images a second, end to end with DDS and mAP.

On a CPU, MMDetection corrupts with its own `Corrupt` step. On a GPU it is given clean images, as if the corrupted
copies were on disk already, with large batches and nearly every core loading them. Its metric is left out.
"""

import argparse
import copy
import os
import tempfile
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from timing import DEVICE, photograph, seconds, verdict, weights_for

import mmdds
import mmdds.plugin
from mmdds.corruptions import STANDARD
from mmdds.engine.config_edits import load_config


def write_images(root, count, size, classes):
    for folder in ("images", "labels"):
        (root / folder).mkdir()
    for index in range(count):
        Image.fromarray(photograph(*size[::-1], index)).save(root / "images" / f"{index}.jpg", quality=95)
        lines = (f"{(index + k) % classes} {0.2 + 0.1 * k} 0.5 0.3 0.4\n" for k in range(7))
        (root / "labels" / f"{index}.txt").write_text("".join(lines))


def mmdetection_rate(cfg, checkpoint, root, cells, batch_size, workers):
    from mmengine.runner import Runner

    cfg, datasets = copy.deepcopy(cfg), []
    for cell in cells:
        steps = copy.deepcopy(cfg.test_dataloader.dataset.pipeline)
        steps[1:1] = [dict(type="Corrupt", corruption=cell[0], severity=cell[1])] if cell else []
        datasets.append(dict(type="DetectionDataset", format="images", data_root=str(root / "images"), pipeline=steps))
    loader = dict(batch_size=batch_size, num_workers=workers, persistent_workers=workers > 0)
    cfg.test_dataloader.update(loader)
    cfg.test_dataloader.dataset = dict(type="ConcatDataset", datasets=datasets)
    cfg.update(test_evaluator=[], work_dir=str(root / "work"), log_level="ERROR")
    runner = Runner.from_cfg(cfg)
    runner.load_checkpoint(checkpoint)
    with torch.no_grad():
        runner.model.eval().test_step(next(iter(runner.test_dataloader)))
    return len(runner.test_dataloader.dataset) / seconds(runner.test, 1, 0)


def main(args):
    cfg, on_gpu = load_config(args.config), DEVICE == "cuda"
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        checkpoint = args.checkpoint or weights_for(cfg, root)
        write_images(root, args.images, args.size, cfg.model.bbox_head.num_classes)
        cells = [(name, severity) for name in STANDARD for severity in args.severities]
        settings = [(16, os.cpu_count() - 2)] if on_gpu else [(1, 2), (1, 0)]
        passes = [None] * max(1, 1600 // args.images) if on_gpu else [None, *cells]
        rates = [mmdetection_rate(cfg, checkpoint, root, passes, *setting) for setting in settings]

        predictor = mmdds.build_predictor(cfg, checkpoint)
        sweep = partial(mmdds.sweep, predictor, images=root, format="yolo", report=False, progress=False)
        sweep(out=root / "warm", limit=8 if on_gpu else 1, severities=args.severities if on_gpu else 1)
        elapsed = seconds(partial(sweep, out=root / "out", severities=args.severities), 1, 0)
    ours = args.images * (len(cells) + 1) / elapsed
    print(f"mmdds: {ours:.2f} images/s")
    for (batch_size, workers), rate in zip(settings, rates, strict=True):
        print(f"MMDetection, batch {batch_size}, {workers} workers: {rate:.2f} images/s")
    verdict(f"{args.config} on {DEVICE}", ours / max(rates), 5 if on_gpu else 3 if "vres" in args.config else 1.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="detr_r50_coco")
    parser.add_argument("--checkpoint", help="default: random weights")
    parser.add_argument("--images", type=int, default=160 if DEVICE == "cuda" else 2)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--severities", type=int, nargs="+", default=[1, 2, 3, 4, 5] if DEVICE == "cuda" else [3])
    main(parser.parse_args())
