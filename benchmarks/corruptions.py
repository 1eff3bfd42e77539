"""mmdds.corrupt against imagecorruptions-imaug: on one core, and a GPU against all cores."""

import argparse
import multiprocessing
import os
from functools import partial

import cv2
import imagecorruptions
import numpy as np
import torch
from timing import DEVICE, photograph, seconds, verdict

import mmdds
from mmdds.corruptions import ALL, SEVERITIES, STANDARD


def oracle(image, names):
    cv2.setNumThreads(1)
    for name in names:
        for severity in SEVERITIES:
            imagecorruptions.corrupt(image, severity, name)


def ours(images, names):
    for name in names:
        for severity in SEVERITIES:
            mmdds.corrupt(images, name, severity)


def one_core(image):
    torch.set_num_threads(1)
    batch = torch.from_numpy(image).permute(2, 0, 1)[None].contiguous()
    times = {}
    for name in ALL[:19]:
        times[name] = [seconds(partial(run, data, [name])) * 200 for run, data in ((oracle, image), (ours, batch))]
        print(f"{name:18} oracle {times[name][0]:7.1f} ms   mmdds {times[name][1]:6.1f} ms")
    theirs, mine = np.sum([times[name] for name in STANDARD], 0) / 200
    print(f"75 cells: oracle {theirs:.2f} s, mmdds {mine:.2f} s")
    verdict("one core", theirs / mine, 4)
    verdict("largest deficit", max(mine - theirs for theirs, mine in times.values()), 5, " ms", at_most=True)


def gpu(images):
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.Pool(cores) as pool:
        theirs = 75 * cores / seconds(lambda: pool.starmap(oracle, [(images[0], STANDARD)] * cores, 1), repeats=1)
    batch = torch.from_numpy(np.stack(images)).cuda().permute(0, 3, 1, 2).contiguous()
    for name in ALL:
        print(f"{name:18} {seconds(partial(ours, batch, [name])) / 5 / len(batch) * 1e6:7.0f} us an image")
    mine = 75 * len(batch) / seconds(partial(ours, batch, STANDARD))
    print(f"oracle on {cores} cores {theirs:.0f} images/s, {torch.cuda.get_device_name()} {mine:.0f} images/s")
    verdict("GPU", mine / theirs, 50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--device", default=DEVICE)
    args = parser.parse_args()
    if args.device == "cuda":
        gpu([photograph(*args.size[::-1], index) for index in range(64)])
    else:
        one_core(photograph(*args.size[::-1]))
