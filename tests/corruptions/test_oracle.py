"""The corruptions against imagecorruptions-imaug, the published benchmark's code."""

import cv2
import imagecorruptions
import numpy as np
import pytest
import torch
from scipy import stats
from skimage import data

import mmdds
from mmdds.corruptions import ALL, SEVERITIES, STANDARD
from mmdds.corruptions.blur import copy_sources
from mmdds.corruptions.randomness import Randomness

DETERMINISTIC = ["defocus_blur", "zoom_blur", "brightness", "contrast", "pixelate", "gaussian_blur", "saturate"]
RANDOM = [name for name in ALL[:19] if name not in [*DETERMINISTIC, "jpeg_compression"]]


def photo(height, width):
    image = cv2.resize(data.astronaut(), (width, height), interpolation=cv2.INTER_AREA)
    image[:8, :8], image[:8, 8:16], image[:8, 16:24] = 0, 128, 255
    return image


def ours(image, name, severity, device, copies=1):
    batch = torch.from_numpy(image).permute(2, 0, 1).expand(copies, -1, -1, -1).to(device)
    return mmdds.corrupt(batch, name, severity, identities=range(copies)).permute(0, 2, 3, 1).cpu().numpy()


def difference(image, name, severity, device):
    return np.abs(ours(image, name, severity, device)[0].astype(int) - imagecorruptions.corrupt(image, severity, name))


def test_names_and_order_are_the_benchmarks():
    assert list(STANDARD) == imagecorruptions.get_corruption_names()
    assert list(ALL[:19]) == imagecorruptions.get_corruption_names("all")


@pytest.mark.parametrize("size", [(32, 32), (75, 101), (213, 160)])
@pytest.mark.parametrize("name", DETERMINISTIC)
def test_deterministic_corruptions_are_within_one_level(name, size, device):
    for severity in SEVERITIES:
        assert (difference(photo(*size), name, severity, device) <= 1).mean() >= 0.99


@pytest.mark.parametrize("size", [(32, 32), (75, 101), (213, 160), (240, 328)])
def test_jpeg_is_within_one_level_on_average(size, device):
    for severity in SEVERITIES:
        assert difference(photo(*size), "jpeg_compression", severity, device).mean() <= 1


def describe(images, clean):
    """Statistics of each image that see its brightness, colour, texture and distance from the clean one."""
    change = images.astype(float) - clean
    fields = change, change**2, change[..., 0] - change[..., 2], images == 255, images == 0
    edges = (np.abs(np.diff(change, axis=axis)) for axis in (1, 2))
    return np.stack([field.reshape(len(images), -1).mean(1) for field in (*fields, *edges)], 1)


@pytest.mark.parametrize("name", RANDOM)
def test_random_corruptions_have_the_same_distribution(name, device):
    image, draws = photo(56, 72), 24 if name == "frost" else 60
    np.random.seed(0)
    for severity in SEVERITIES:
        seeds = [{"seed": index} if name in ("glass_blur", "impulse_noise") else {} for index in range(draws)]
        theirs = describe(np.stack([imagecorruptions.corrupt(image, severity, name, **seed) for seed in seeds]), image)
        mine = describe(ours(image, name, severity, device, draws), image)
        # The benchmark truncates flat areas to either side, so a quarter of a level is no difference.
        negligible = np.abs(mine.mean(0) - theirs.mean(0)) < np.array([0.25, 0, 0.02, 0.01, 0, 0.02, 0.02])
        same = stats.ks_2samp(mine, theirs).pvalue > 1e-4
        assert (same | negligible).all(), (severity, mine.mean(0), theirs.mean(0))


@pytest.mark.parametrize("severity", SEVERITIES)
def test_motion_blur_is_exact_for_a_given_angle(severity, device, monkeypatch):
    monkeypatch.setattr(np.random, "uniform", lambda low, high: 31.0)
    monkeypatch.setattr(Randomness, "scalars", lambda self, low, high: np.array([31.0]))
    assert difference(photo(40, 33), "motion_blur", severity, device).max() <= 1


@pytest.mark.parametrize("reach", [1, 2, 4])
def test_glass_shuffle_equals_the_sequential_copy(reach, device):
    height, width = 40, 37
    offsets = np.random.default_rng(0).integers(-reach, reach, (2, height - 2 * reach, width - 2 * reach))
    expected = np.arange(height * width).reshape(height, width)
    for y in range(height - reach, reach, -1):
        for x in range(width - reach, reach, -1):
            dy, dx = offsets[:, y - reach - 1, x - reach - 1]
            expected[y, x] = expected[y + dy, x + dx]
    assert copy_sources(torch.tensor(offsets[None], device=device).int(), reach).tolist() == expected.ravel().tolist()


def test_super_resolution_equals_opencv(device):
    image = photo(96, 120)
    steps = zip((2, 3, 4, 4, 8), [cv2.INTER_LINEAR] * 2 + [cv2.INTER_CUBIC] + [cv2.INTER_AREA] * 2, strict=True)
    for severity, (factor, mode) in enumerate(steps, 1):
        small = cv2.resize(image, (120 // factor, 96 // factor), interpolation=mode)
        expected = cv2.resize(small, (120, 96), interpolation=cv2.INTER_CUBIC).astype(int)
        assert (np.abs(ours(image, "super_resolution", severity, device)[0] - expected) <= 1).mean() >= 0.99
