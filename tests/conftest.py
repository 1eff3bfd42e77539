import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import mmdds.plugin  # noqa: F401
from tests.commands import run

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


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
