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


def photographs(count, height, width):
    return torch.from_numpy(np.stack([photograph(height, width, index) for index in range(count)])).permute(0, 3, 1, 2)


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


def training_batch(count, channels, height, width, objects, side):
    """What a data loader gives a detector: pinned images, each with boxes of about `side` pixels."""
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    images, samples = torch.randint(256, (count, channels, height, width), dtype=torch.uint8), []
    for _ in range(count):
        corners = torch.rand(objects, 2) * (min(height, width) - 2 * side)
        boxes = torch.cat([corners, corners + side * (0.5 + torch.rand(objects, 2))], 1)
        samples.append(DetDataSample(metainfo=dict(img_shape=(height, width))))
        samples[-1].gt_instances = InstanceData(bboxes=boxes, labels=torch.zeros(objects, dtype=torch.long))
    return dict(inputs=list(images.pin_memory() if DEVICE == "cuda" else images), data_samples=samples)


def training_step(cfg, batch, graphed):
    """A function that does all of one step of `tools/train.py` but load the data, and the model."""
    from mmengine.optim import build_optim_wrapper

    from mmdds.engine.cuda_graph_hook import CapturedNetwork
    from mmdds.engine.optimisation import BatchedEMA

    model = build_model(cfg).to(DEVICE).train()
    averaged = BatchedEMA(model) if any(hook["type"] == "EMAHook" for hook in cfg.custom_hooks) else None
    model.captured_network = CapturedNetwork(model) if graphed and DEVICE == "cuda" else None
    optimiser = build_optim_wrapper(model, copy.deepcopy(cfg.optim_wrapper))
    for group in optimiser.optimizer.param_groups:
        group["lr"] = 1e-7  # random weights must not diverge

    def step():
        for value in model.train_step(batch, optimiser).values():
            value.item()
        if averaged:
            averaged.update_parameters(model)

    return step, model


def pipelined(work, calls):
    """The seconds for each call, when the host may run ahead of the GPU."""
    return seconds(lambda: [work() for _ in range(calls)], repeats=3) / calls
