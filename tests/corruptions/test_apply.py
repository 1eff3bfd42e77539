import random

import numpy as np
import pytest
import torch
from scipy import stats

import mmdds
from mmdds.corruptions import ALL, SEVERITIES, Cell, expand_names
from mmdds.corruptions.randomness import Randomness


def noise_images(count, height=61, width=83):
    return torch.randint(256, (count, 3, height, width), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", ALL)
def test_pixels_do_not_depend_on_batch_order_or_layout(name, device):
    images = noise_images(5).to(device)
    for severity in (2, 5):
        whole = mmdds.corrupt(images, name, severity, seed=3)
        assert (whole.shape, whole.dtype, whole.device) == (images.shape, torch.uint8, images.device)
        subset = images[[4, 1]].contiguous(memory_format=torch.channels_last)
        assert torch.equal(mmdds.corrupt(subset, name, severity, seed=3), whole[[4, 1]])
        on_cpu = mmdds.corrupt(images.cpu(), name, severity, seed=3)
        assert ((on_cpu.int() - whole.cpu()).abs() <= 1).float().mean() > 0.99
    assert torch.equal(images.cpu(), noise_images(5))


@pytest.mark.parametrize("name", ALL)
def test_pixels_do_not_depend_on_the_thread_count(name):
    images, threads = noise_images(1, 201, 333), torch.get_num_threads()
    expected = mmdds.corrupt(images, name, 3)
    torch.set_num_threads(1)
    try:
        assert torch.equal(mmdds.corrupt(images, name, 3), expected)
    finally:
        torch.set_num_threads(threads)


def test_global_random_state_is_untouched():
    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    before = state()
    for name in ALL:
        mmdds.corrupt(noise_images(1), name, 3)
    assert state() == before


def test_fields_are_normal_and_unrelated_between_keys():
    fields = Randomness(lambda: [str(key) for key in range(40)], torch.device("cpu")).normal(20_000).numpy()
    assert stats.kstest(fields[0], "norm").pvalue > 0.001
    assert stats.kstest(fields[:, 7], "norm").pvalue > 0.001
    assert np.abs(np.corrcoef(fields) - np.eye(40)).max() < 5 / np.sqrt(20_000)


def test_another_seed_gives_other_pixels():
    assert not torch.equal(*(mmdds.corrupt(noise_images(1), "fog", 3, seed=seed) for seed in (0, 1)))


def test_low_light_loses_the_stated_stops():
    white = torch.full((1, 3, 64, 64), 255, dtype=torch.uint8)
    for severity in SEVERITIES:
        expected = 255 * 2 ** (-(severity + 1) / 2.2) - 0.5
        assert mmdds.corrupt(white, "low_light", severity).float().mean() == pytest.approx(expected, abs=0.5)


def test_rain_thickens_with_severity_and_falls_downwards():
    rains = [mmdds.corrupt(torch.zeros(1, 3, 200, 200, dtype=torch.uint8), "rain", s).float() for s in SEVERITIES]
    assert (np.diff([rain.mean() for rain in rains]) > 0).all()
    assert all(rain.diff(dim=3).abs().mean() > 2 * rain.diff(dim=2).abs().mean() for rain in rains)


@pytest.mark.parametrize(
    ("images", "name", "severity", "message"),
    [
        (noise_images(1), "fogg", 3, "unknown corruption 'fogg'; did you mean 'fog'"),
        (noise_images(1), "fog", 6, "unknown severity 6"),
        (noise_images(1).float(), "fog", 1, "must be uint8"),
        (noise_images(1)[0], "fog", 1, r"not torch.uint8 \[3, 61, 83\]"),
        (noise_images(1, 31, 40), "fog", 1, "from 32 to 8192 pixels, not 40x31"),
    ],
)
def test_bad_arguments_are_named(images, name, severity, message):
    with pytest.raises(mmdds.InputError, match=message):
        mmdds.corrupt(images, name, severity)


def test_names_expand_and_cells_parse():
    assert expand_names(["fog", "noise", "fog"]) == ["fog", "gaussian_noise", "shot_noise", "impulse_noise"]
    assert Cell.parse("fog:3") == ("fog", 3)
    with pytest.raises(mmdds.InputError, match="NAME:SEVERITY"):
        Cell.parse("fog")
