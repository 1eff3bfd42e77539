"""A full disk and a kill: nothing finished is lost, and nothing partial looks finished."""

import contextlib
import json
import resource
import subprocess
import sys
import time

import pytest

import mmdds
from mmdds.stack.checkpoints import load_from_mmdds
from tests.commands import ROOT, refusal, run


@contextlib.contextmanager
def files_limited_to(size):
    """Writes past this size fail, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with contextlib.redirect_stdout(None):  # which pytest keeps in a file
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failed_save_keeps_the_last_checkpoint(scenes, tmp_path):
    command = ["train", "vres_tiny_scenes", "--data-root", scenes, "--work-dir", tmp_path, "--resume", "--cfg-options"]
    command += ["train_dataloader.dataset.indices=16", "log_level=ERROR"]
    run(*command, "train_cfg.max_epochs=1")
    with files_limited_to(200_000):
        assert "epoch_2.pth: cannot write: File too large" in refusal(*command, "train_cfg.max_epochs=2")
    assert [path.name for path in tmp_path.glob("*epoch*")] == ["epoch_1.pth"]
    run(*command, "train_cfg.max_epochs=2")
    assert load_from_mmdds(str(tmp_path / "epoch_2.pth"))["meta"]["iter"] == 2


def test_a_sweep_that_cannot_write_keeps_its_last_results(trained, scenes, tmp_path):
    command = ["sweep", "vres_tiny_scenes", "--checkpoint", trained, "--data-root", scenes, "--corruptions", "fog"]
    run(*command, "--no-report", "--out", tmp_path)
    before = contents(tmp_path)
    with files_limited_to(5000):
        assert "cannot write: File too large" in refusal(*command, "--seed", 1, "--out", tmp_path)
    assert contents(tmp_path) == before


def test_a_killed_export_is_not_taken_for_finished_and_ends_the_same(scenes, tmp_path):
    command = ["corrupt", "--images", scenes / "val/images", "--corruptions", "blur", "--device", "cpu", "--out"]
    killed = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-m", "mmdds", *command, killed], cwd=ROOT) as process:
        while process.poll() is None and not any(killed.glob("corrupted/*/3/*")):
            time.sleep(0.005)
        process.kill()
    assert not json.loads((killed / "export.json").read_text())["complete"]
    with pytest.raises(mmdds.InputError, match="this export has not finished"):
        mmdds.sweep(lambda images: [[]] * len(images), images=killed, out=tmp_path / "sweep")
    run(*command, killed)
    run(*command, tmp_path / "whole")
    assert contents(killed) == contents(tmp_path / "whole")
