"""What the benchmarks share: a clock that waits for the GPU, test images, and the verdict on a target."""

import copy
import statistics
import time

import cv2
import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def seconds(work, repeats=3, warm_up=1):
    """The median wall time of `work()`."""
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm_up:])


def photograph(height, width, index=0):
    """One of scikit-image's sample photographs as uint8 RGB [H, W, 3], shifted so that every index differs."""
    from skimage import data

    photo = (data.astronaut, data.coffee, data.chelsea, data.rocket)[index % 4]()
    return np.roll(cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA), index // 4 * 7, axis=1)


def verdict(name, value, target, unit="x", at_most=False):
    met = value <= target if at_most else value >= target
    print(
        f"{name}: {value:.2f}{unit} (target {'<=' if at_most else '>='} {target}{unit}): {'met' if met else 'MISSED'}"
    )


def build_model(cfg):
    """A config's model with random weights, which are as fast as trained ones apart from NMS."""
    from mmdet.registry import MODELS
    from mmengine.registry import init_default_scope

    init_default_scope("mmdet")
    torch.manual_seed(0)
    return MODELS.build(copy.deepcopy(cfg.model))


def weights_for(cfg, folder):
    torch.save(build_model(cfg).state_dict(), path := f"{folder}/random.pth")
    return path
