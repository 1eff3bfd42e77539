import shutil

import cv2
import numpy as np
import pytest
import torch
from mmengine.registry import init_default_scope

import mmdds
from mmdds.corruptions.pairs import degrade
from mmdds.datasets.paired import PairedDataset
from mmdds.datasets.pairs import read_pair
from mmdds.ops.channels import from_bgr


@pytest.mark.parametrize(
    ("visible", "thermal"),
    [("val/visible", "val/thermal"), ("val/visible", "val/infrared"), ("visible/images/val", "infrared/images/val")],
)
def test_the_published_layouts_load_with_shared_geometry(visible, thermal, pairs, tmp_path):
    shutil.copytree(pairs / "visible", tmp_path / visible)
    shutil.copytree(pairs / "infrared", tmp_path / thermal)
    init_default_scope("mmdet")
    pipeline = [dict(type="LoadImagePairFromFile"), dict(type="RandomFlip", prob=1.0)]
    options = dict(data_root=str(tmp_path), split="val", ann_file=str(pairs / "val_thermal.json"), pipeline=pipeline)
    pair = PairedDataset("coco", **options)[0]["img"]
    assert np.array_equal(pair[:, ::-1, :3], cv2.imread(str(pairs / "visible/00100D.png")))
    assert np.array_equal(pair[..., :3].max(2), pair[..., 4])

    cv2.imwrite(str(tmp_path / thermal / "00101D.png"), np.zeros((40, 50), np.uint8))
    with pytest.raises(mmdds.InputError, match=rf"{visible}/00101D.png is 96x96, but .*{thermal}/00101D.png is 50x40"):
        PairedDataset("coco", **options)
    (tmp_path / thermal / "00101D.png").unlink()
    with pytest.raises(mmdds.InputError, match=rf"{visible}/00101D.png: .*{thermal}/00101D.png is missing"):
        PairedDataset("coco", **options)


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bit_thermal_needs_a_window(suffix, tmp_path):
    paths = str(tmp_path / "visible.png"), str(tmp_path / f"thermal.{suffix}")
    cv2.imwrite(paths[0], np.zeros((1, 4, 3), np.uint8))
    cv2.imwrite(paths[1], np.array([[6000, 7000, 7400, 9000]], np.uint16))
    with pytest.raises(mmdds.InputError, match="uint16 values from 6000 to 9000; give"):
        read_pair(*paths)
    assert read_pair(*paths, (7000, 9000))[0, :, 3].tolist() == [0, 0, 51, 255]


def test_each_modality_can_be_degraded(pairs, device):
    pair = from_bgr(read_pair(str(pairs / "visible/00100D.png"), str(pairs / "infrared/00100D.png"))).to(device)

    def changed(name):
        return [
            not torch.equal(a, b) for a, b in zip(degrade(pair, name, 3, 0).chunk(2, 1), pair.chunk(2, 1), strict=True)
        ]

    names = ["fog", "shot_noise@thermal", "fog@both", "dropped@thermal", "misalignment"]
    assert list(map(changed, names)) == [[True, False], [False, True], [True, True], [False, True], [True, False]]
    alone, noisy = degrade(pair, "fog@visible-only", 3, 0), degrade(pair, "shot_noise@thermal", 3, 0)
    assert torch.equal(alone[:, :3], mmdds.corrupt(pair[:, :3], "fog", 3)) and not alone[:, 3:].any()
    assert torch.equal(noisy[:, 3], noisy[:, 5])
    dot = torch.zeros_like(pair)
    dot[..., 48, 48] = 255
    assert (degrade(dot, "misalignment", 3, 0)[0, 0].nonzero()[0] - 48.0).norm().item() == pytest.approx(8, abs=0.8)
