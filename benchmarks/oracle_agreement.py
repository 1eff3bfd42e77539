"""Whether a sweep gives the same cells on our corruptions as on those of imagecorruptions-imaug.

Each difference is divided by its standard error over images, from the paired bootstrap.
"""

import argparse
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
from mmdds.sweeps.results import read_results


def write_oracle_copies(root, cells, number, path):
    cv2.setNumThreads(1)
    np.random.seed(number)
    image = cv2.imread(path)[..., ::-1].copy()
    for name, severity in cells:
        corrupted = imagecorruptions.corrupt(image, int(severity), name)
        cv2.imwrite(f"{root}/{Path(path).stem}_{name}_{severity}.bmp", corrupted[..., ::-1])


def main(args):
    paths = [image.path for image in read_inputs(args.images, args.ann, None, False).labels.images[: args.limit]]
    cells = [(name, str(severity)) for name in args.corruptions for severity in args.severities]
    with tempfile.TemporaryDirectory() as copies:
        with multiprocessing.Pool() as pool:
            pool.starmap(partial(write_oracle_copies, copies, cells), enumerate(paths), 1)
        options = dict(images=args.images, ann=args.ann, limit=args.limit, report=False, progress=False)
        mmdds.sweep(args.config, args.checkpoint, degraded=copies, out=args.out, **options)
    compare(args.sweep, args.out, cells)


def compare(our_sweep, oracle_sweep, cells):
    runs = [(results, details["resamples"]) for results, details in map(read_results, (our_sweep, oracle_sweep))]
    assert runs[0][0]["image_set"] == runs[1][0]["image_set"], "the sweep was run on other images"
    for key in ("mAP", "mean_dds"):
        ours, theirs = (np.array([results["corruptions"][n][s][key] for n, s in cells]) for results, _ in runs)
        draws = [np.array([resamples[":".join(cell)][key] for cell in cells]) for _, resamples in runs]
        z = np.abs(ours - theirs) / (draws[0] - draws[1]).std(1).clip(1e-9)
        print(
            f"{key}: mean {ours.mean():.4f} against {theirs.mean():.4f}; "
            f"cells differ by {np.abs(ours - theirs).mean():.4f} on average"
        )
        print(
            f"  {(z <= 2).sum()} of {len(cells)} within 2 standard errors, {(z <= 3).sum()} within 3; "
            f"worst {cells[z.argmax()]}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--checkpoint")
    parser.add_argument("--images", required=True)
    parser.add_argument("--ann", required=True)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--corruptions", nargs="+", default=STANDARD)
    parser.add_argument("--severities", nargs="+", default=SEVERITIES)
    parser.add_argument("--sweep", required=True, help="a finished sweep of the same model and images")
    parser.add_argument("--out", default="work_dirs/oracle", help="for the sweep of the oracle's images")
    main(parser.parse_args())
