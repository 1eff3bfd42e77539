import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.commands import run

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported

import mmdds.plugin  # noqa: F401

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # MMEngine collects garbage for every data set, and would walk all that the tests import


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def samples():
    if "MMDDS_SAMPLE_DATA" not in os.environ:
        pytest.skip("MMDDS_SAMPLE_DATA is not set")
    return Path(os.environ["MMDDS_SAMPLE_DATA"]).resolve()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    from mmdds.datasets.scenes import write_scenes

    root = tmp_path_factory.mktemp("scenes")
    write_scenes(root / "train", 320, seed=0)
    write_scenes(root / "val", 21, seed=1)
    return root


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """The checkpoint of a small VRes that has learnt to find the scenes' shapes."""
    work = tmp_path_factory.mktemp("trained")
    options = ["train_cfg.max_epochs=4", "train_cfg.val_interval=4", "train_dataloader.batch_size=8"]
    run("train", "vres_tiny_scenes", "--data-root", scenes, "--work-dir", work, "--seed", 0, "--cfg-options", *options)
    return work / "epoch_4.pth"


@pytest.fixture(scope="session")
def pairs(scenes, tmp_path_factory):
    """Six RGB-thermal pairs, laid out and named like MSRS; two fall in its held-out part."""
    import cv2

    from mmdds.datasets.formats import Source, read_labels, write_coco

    root = tmp_path_factory.mktemp("pairs")
    for folder in ("visible", "infrared", "labels_infrared"):
        (root / folder).mkdir()
    for index, name in enumerate(["00100D", "00101D", "00102N", "00103N", "00200D", "00201N"]):
        image = cv2.imread(str(scenes / f"train/images/{index:05}.png"))
        cv2.imwrite(str(root / f"visible/{name}.png"), image)
        cv2.imwrite(str(root / f"infrared/{name}.png"), image.max(2))
        rows = map(str.split, (scenes / f"train/labels/{index:05}.txt").read_text().splitlines())
        (root / f"labels_infrared/{name}.txt").write_text("".join(f"0 {x} {y} {w} {h}\n" for _, x, y, h, w in rows))
    labels = read_labels(
        "yolo", Source("", str(root / "visible"), str(root / "labels_infrared"), class_names=["person"])
    )
    for name in ("train_thermal", "val_thermal", "train_ir", "val_ir"):
        write_coco(labels, root / f"{name}.json")
    return root
