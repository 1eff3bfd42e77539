import numpy as np
import torch

import mmdds
from mmdds.datasets.transforms.corruption import ApplyCorruption

BGR = np.random.default_rng(0).integers(256, size=(40, 50, 3), dtype=np.uint8)


def test_a_fixed_corruption_is_applied_in_rgb():
    expected = mmdds.corrupt(torch.tensor(BGR).flip(2).permute(2, 0, 1)[None], "frost", 4)[0]
    assert np.array_equal(ApplyCorruption("frost", 4)(dict(img=BGR))["img"], expected.permute(1, 2, 0).flip(2))


def test_augmentation_draws_anew_unless_it_has_a_seed():
    def draws(transform):
        return {(out["corruption"], out["severity"]) for out in (transform(dict(img=BGR)) for _ in range(80))}

    np.random.seed(0)
    expected = {(None, None), ("fog", 1), ("fog", 3), ("rain", 1), ("rain", 3)}
    assert draws(ApplyCorruption(["fog", "rain"], [1, 3], prob=0.7)) == expected
    assert len(draws(ApplyCorruption("standard", seed=5))) == 1
