import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, metrics

from mmdds.evaluation import image_quality
from mmdds.evaluation.coco import CocoScorer, Truth
from mmdds.evaluation.precision import COCO_IOU_THRESHOLDS, average_precision, match
from mmdds.ops.lpips import fuse_trunk, load_lpips
from tests.references import random_scenes


def resampled(truth, detections, draw):
    """The data set that really holds the drawn images."""
    rows = [np.flatnonzero(truth.image == image) for image in draw]
    image = np.repeat(np.arange(len(draw)), list(map(len, rows)))
    copy = Truth(len(draw), truth.num_classes, image, *(column[np.concatenate(rows)] for column in truth[3:]))
    found = [detections[detections[:, 6] == old] + np.eye(7)[6] * (new - old) for new, old in enumerate(draw)]
    return copy, np.concatenate(found)


@given(st.integers(0, 2**31), st.sampled_from([3, 100]))
def test_weighted_ap_equals_hotcoco_on_a_real_resample(seed, most):
    truth, detections = random_scenes(seed)
    draw = np.random.default_rng(seed).integers(5, size=5)
    copy, found = resampled(truth, detections, draw)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    matches = match(truth, ~truth.ignore, torch.tensor(detections, device=device), COCO_IOU_THRESHOLDS, most)
    ours = average_precision(truth, ~truth.ignore, matches, torch.tensor(np.bincount(draw, minlength=5))[None])
    assert ours.nanmean().item() == pytest.approx(CocoScorer(copy, most)(found)["mAP"], abs=1e-9)


def test_no_detections_have_no_precision():
    truth, _ = random_scenes(0)
    matches = match(truth, ~truth.ignore, torch.zeros(0, 7), [0.5], 100)
    assert average_precision(truth, ~truth.ignore, matches, torch.ones(2, 5)).tolist() == [[[0, 0, 0]]] * 2


def test_psnr_and_ssim_equal_scikit_image(device):
    clean = data.chelsea()[:90, :120]
    noisy = np.clip(clean + np.random.default_rng(0).normal(0, 12, clean.shape), 0, 255).astype(np.uint8)
    pair = [torch.tensor(image, device=device).permute(2, 0, 1)[None].contiguous() for image in (clean, noisy)]
    expected = metrics.structural_similarity(
        clean, noisy, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert image_quality.ssim(*pair).item() == pytest.approx(expected, abs=1e-4)
    assert image_quality.psnr(*pair).item() == pytest.approx(metrics.peak_signal_noise_ratio(clean, noisy), abs=1e-3)


def test_lpips_equals_the_package_with_the_same_trunk(tmp_path, monkeypatch):
    import lpips
    import torchvision

    trunk = torchvision.models.alexnet()
    torch.save({k: v for k, v in trunk.state_dict().items() if k.startswith("features")}, tmp_path / "alex.pth")
    ours = load_lpips("alex", str(tmp_path / "alex.pth"))
    fuse_trunk(ours)
    monkeypatch.setattr(torchvision.models, "alexnet", lambda pretrained: trunk)
    images = torch.randint(256, (3, 3, 256, 256), dtype=torch.uint8)
    expected = lpips.LPIPS(verbose=False)(images[[0, 0]] / 255, images[1:] / 255, normalize=True).flatten()
    torch.testing.assert_close(image_quality.lpips_distance(ours, images[:1], images[1:]), expected)
