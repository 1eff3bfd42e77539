"""How well a trained DDSRN, PSNR, SSIM and LPIPS follow the true DDS of the same held-out pairs.

The config must use label files. "cell mean" knows only the corruption and severity: it is their mean training label.
"""

import argparse
import json
from collections import defaultdict

import numpy as np
import torch
from timing import DEVICE
from torch.utils.data import DataLoader

import mmdds
from mmdds.cli.arguments import add_config_options, config_from
from mmdds.evaluation.correlation import pearson, spearman


@torch.no_grad()
def main(args):
    cfg = config_from(args)
    from mmdet.registry import DATASETS

    from mmdds.datasets.degraded_pairs import collate_by_size
    from mmdds.engine.teacher_preprocessor import TeacherPreprocessor
    from mmdds.evaluation.image_quality import lpips_distance, psnr, ssim
    from mmdds.ops.lpips import fuse_trunk, load_lpips

    by_cell, columns = defaultdict(list), defaultdict(list)
    for record in map(json.loads, DATASETS.build(cfg.train_dataloader.dataset).records):
        by_cell[tuple(record["recipe"][3:5])].append(record["dds"])
    network, vgg = mmdds.load_ddsrn(args.checkpoint, DEVICE), load_lpips("vgg", args.lpips_weights).to(DEVICE)
    fuse_trunk(vgg)
    finish = TeacherPreprocessor().to(DEVICE)
    for batch in DataLoader(DATASETS.build(cfg.val_dataloader.dataset), 16, num_workers=2, collate_fn=collate_by_size):
        for group in finish(batch)["groups"]:
            pair = group["clean"], group["degraded"]
            columns["true"] += group["dds"].tolist()
            columns["DDSRN"] += network(pair[0] / 255, pair[1] / 255).score.tolist()
            columns["LPIPS (VGG)"] += lpips_distance(vgg, *pair).tolist()
            columns["-PSNR"] += (-psnr(*pair).clamp(max=50)).tolist()  # so that clean pairs do not spoil its line
            columns["-SSIM"] += (-ssim(*pair)).tolist()
            columns["cell mean"] += [np.mean(by_cell[recipe[3:5]] or [0]) for recipe in group["recipes"]]
    true = np.array(columns.pop("true"))
    print(f"{len(true)} pairs")
    for name, values in columns.items():
        error = f"  MAE {np.abs(values - true).mean():.3f}" if name in ("DDSRN", "cell mean") else ""
        print(
            f"{name:12} PLCC {pearson(np.array(values), true):.3f}  SRCC {spearman(np.array(values), true):.3f}{error}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoint")
    parser.add_argument("--lpips-weights")
    add_config_options(parser)
    main(parser.parse_args())
