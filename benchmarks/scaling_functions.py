"""Time and added peak memory of the public functions, on a small input and on ten times as much."""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch
from timing import photograph, photographs, seconds, weights_for

import mmdds
from mmdds.ddsrn.network import DDSRNNetwork

sys.path.append(str(Path(__file__).parents[1]))
from tests.references import random_boxes, random_detections


def saved_ddsrn(folder):
    torch.save(DDSRNNetwork().state_dict(), path := f"{folder}/ddsrn.pt")
    return path


def dds_score(times, folder):
    """500 images of 300 detections"""
    pair = random_detections(0, 500 * times, 300, least=300)
    return lambda: mmdds.dds_score(*pair)


def dds_parts(times, folder):
    """the same"""
    pair = random_detections(0, 500 * times, 300, least=300)
    return lambda: mmdds.dds_parts(*pair)


def corrupt(times, folder):
    """fog, glass blur and JPEG on 8 images of 640 x 480"""
    images = photographs(8 * times, 480, 640)
    return lambda: [mmdds.corrupt(images, name, 3).shape for name in ("fog", "glass_blur", "jpeg_compression")]


def negative_iou_loss(times, folder):
    """with its gradient, 100,000 boxes"""
    pred, target = random_boxes(None, 100_000 * times).requires_grad_(), random_boxes(None, 100_000 * times)
    return lambda: torch.autograd.grad(mmdds.negative_iou_loss(pred, target).sum(), pred)


def DDSRNFeatureLoss(times, folder):
    """with its gradient, 4 images of 224 x 160"""
    loss, clean = mmdds.DDSRNFeatureLoss(saved_ddsrn(folder)), photographs(4 * times, 160, 224) / 255
    restored = (clean * 0.9).requires_grad_()
    return lambda: torch.autograd.grad(loss(restored, clean), restored)


def build_predictor(times, folder):
    """called on 8 images of 640 x 480"""
    import mmdds.plugin
    from mmdds.engine.config_edits import load_config

    config, images = "vres_small_20e_halmstad", photographs(8 * times, 480, 640)
    predictor = mmdds.build_predictor(config, weights_for(load_config(config), folder), device="cpu")
    return lambda: predictor(images)


def sweep(times, folder):
    """a callable that does no work, 20 images of 640 x 480, 2 cells"""
    for index in range(20 * times):
        cv2.imwrite(f"{folder}/{index}.jpg", photograph(480, 640, index))
    found, _ = random_detections(0, 1, 300, least=300)
    options = dict(images=folder, corruptions=["fog"], severities=[1, 4], report=False)

    def work():
        with tempfile.TemporaryDirectory() as out:
            mmdds.sweep(lambda images: found * len(images), out=out, **options)

    return work


def measure(prepare, times):
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        work = prepare(times, folder)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        elapsed = seconds(work)
    return f"{elapsed * 1e3:,.0f} ms, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before >> 10} MiB"


if __name__ == "__main__":
    for prepare in (dds_score, dds_parts, corrupt, negative_iou_loss, DDSRNFeatureLoss, build_predictor, sweep):
        figures = []
        for times in (1, 10):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:  # a process has only one peak
                figures.append(process.submit(measure, prepare, times).result())
        print(f"| `{prepare.__name__}`, {prepare.__doc__} | {' | '.join(figures)} |", flush=True)
