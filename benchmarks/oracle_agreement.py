"""Whether a sweep gives the same cells on our corruptions as on those of imagecorruptions-imaug.

Each difference is divided by its standard error over images, from the paired bootstrap.
"""

import argparse
import json
import multiprocessing
import tempfile
from functools import partial
from pathlib import Path

import cv2
import imagecorruptions
import numpy as np

import mmdds
from mmdds.corruptions import SEVERITIES, STANDARD
from mmdds.sweeps.inputs import read_inputs


def write_oracle_copies(root, number, path):
    cv2.setNumThreads(1)
    np.random.seed(number)
    image = cv2.imread(path)[..., ::-1].copy()
    for name in STANDARD:
        for severity in SEVERITIES:
            corrupted = imagecorruptions.corrupt(image, severity, name)
            cv2.imwrite(f"{root}/{Path(path).stem}_{name}_{severity}.bmp", corrupted[..., ::-1])


def main(args):
    paths = [image.path for image in read_inputs(args.images, args.ann, None, False).labels.images[: args.limit]]
    with tempfile.TemporaryDirectory() as copies, tempfile.TemporaryDirectory() as out:
        with multiprocessing.Pool() as pool:
            pool.starmap(partial(write_oracle_copies, copies), enumerate(paths), 1)
        predictor, runs = mmdds.build_predictor(args.config, args.checkpoint), []
        for degraded in (None, copies):
            options = dict(images=args.images, ann=args.ann, limit=args.limit, report=False, progress=False)
            results = mmdds.sweep(predictor, degraded=degraded, out=out, **options)
            runs.append((results, json.loads(Path(out, "details.json").read_text())["resamples"]))
    cells = [(name, str(severity)) for name in STANDARD for severity in SEVERITIES]
    for key in ("mAP", "mean_dds"):
        ours, theirs = (np.array([results["corruptions"][n][s][key] for n, s in cells]) for results, _ in runs)
        draws = [np.array([resamples[":".join(cell)][key] for cell in cells]) for _, resamples in runs]
        z = np.abs(ours - theirs) / (draws[0] - draws[1]).std(1).clip(1e-9)
        print(
            f"{key}: mean {ours.mean():.4f} against {theirs.mean():.4f}; "
            f"cells differ by {np.abs(ours - theirs).mean():.4f} on average"
        )
        print(
            f"  {(z <= 2).sum()} of 75 within 2 standard errors, {(z <= 3).sum()} within 3; worst {cells[z.argmax()]}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--checkpoint")
    parser.add_argument("--images", required=True)
    parser.add_argument("--ann", required=True)
    parser.add_argument("--limit", type=int, default=64)
    main(parser.parse_args())
