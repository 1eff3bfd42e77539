"""A full disk and a kill: nothing finished is lost, and nothing partial looks finished."""

import contextlib
import json
import resource
from pathlib import Path

import cv2
import pytest
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner, find_latest_checkpoint

import mmdds
from mmdds.datasets.label_file import read_label_file
from mmdds.engine.config_edits import apply_data_options, load_config
from mmdds.stack.checkpoints import load_from_mmdds
from tests.commands import kill_when, refusal, run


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
    command += ["train_dataloader.dataset.indices=16", "log_level=ERROR", "default_hooks.checkpoint.max_keep_ckpts=1"]
    run(*command, "train_cfg.max_epochs=1")
    with files_limited_to(200_000):
        assert "epoch_2.pth: cannot write: File too large" in refusal(*command, "train_cfg.max_epochs=2")
    assert [path.name for path in tmp_path.glob("*epoch*")] == ["epoch_1.pth"]
    run(*command, "train_cfg.max_epochs=2")
    assert load_from_mmdds(str(tmp_path / "epoch_2.pth"))["meta"]["iter"] == 2
    assert [path.name for path in tmp_path.glob("*epoch*")] == ["epoch_2.pth"]


def test_a_failed_save_keeps_the_best_checkpoint_and_the_name_of_the_last(scenes, tmp_path, monkeypatch):
    cfg = load_config("vres_tiny_scenes")
    apply_data_options(cfg, str(scenes), None, None)
    cfg.update(work_dir=str(tmp_path), log_level="ERROR")
    runner = Runner.from_cfg(cfg)
    hook = CheckpointHook(1, save_optimizer=False, save_param_scheduler=False, save_best="score", rule="greater")
    hook.before_train(runner)

    def validate(epoch, score):
        runner.train_loop._epoch = epoch
        hook.after_val_epoch(runner, dict(score=score))
        return [path.name for path in tmp_path.glob("*best*")]

    assert validate(1, 0.1) == ["best_score_epoch_1.pth"]
    assert validate(2, 0.2) == ["best_score_epoch_2.pth"]
    assert validate(2, 0.3) == ["best_score_epoch_2.pth"], "a better one of the same name"
    with files_limited_to(20_000), pytest.raises(mmdds.InputError, match=r"epoch_3\.pth: cannot write"):
        validate(3, 0.4)
    assert [path.name for path in tmp_path.glob("*best*")] == ["best_score_epoch_2.pth"]

    hook.after_train_epoch(runner)
    monkeypatch.setattr(runner, "save_checkpoint", lambda *arguments, **options: None)
    runner.train_loop._epoch = 4
    with files_limited_to(5), pytest.raises(mmdds.InputError, match="last_checkpoint: cannot write"):
        hook.after_train_epoch(runner)
    assert find_latest_checkpoint(tmp_path) == str(tmp_path / "epoch_4.pth")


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
    kill_when(lambda: any(killed.glob("corrupted/*/3/*")), *command, killed)
    assert not json.loads((killed / "export.json").read_text())["complete"]
    with pytest.raises(mmdds.InputError, match="this export has not finished"):
        mmdds.sweep(lambda images: [[]] * len(images), images=killed, out=tmp_path / "sweep")
    run(*command, killed)
    run(*command, tmp_path / "whole")
    assert contents(killed) == contents(tmp_path / "whole")


def test_an_export_outlasts_a_full_disk(scenes, tmp_path):
    command = ["corrupt", "--images", scenes / "val/images", "--corruptions", "gaussian_noise", "brightness"]
    command += ["--severities", 1, 5, "--device", "cpu", "--out"]
    run(*command, tmp_path / "whole")
    whole = contents(tmp_path / "whole")
    with files_limited_to(max(map(len, whole.values())) - 1):
        assert "cannot write: File too large" in refusal(*command, tmp_path / "stopped")
    left = contents(tmp_path / "stopped")
    assert not json.loads(left.pop(Path("export.json")))["complete"]
    assert left and left.items() < whole.items()
    run(*command, tmp_path / "stopped")
    assert contents(tmp_path / "stopped") == whole


def test_a_killed_sweep_keeps_its_chunks_and_ends_the_same(trained, scenes, tmp_path):
    (tmp_path / "images").mkdir()
    for index, path in enumerate(sorted((scenes / "val/images").iterdir())[:8]):
        cv2.imwrite(str(tmp_path / "images" / path.name), cv2.imread(str(path))[: 80 + index])
    command = ["sweep", "vres_tiny_scenes", "--checkpoint", trained, "--images", tmp_path / "images", "--no-report"]
    command += ["--corruptions", "blur", "--out"]
    killed = tmp_path / "killed"
    kill_when(lambda: any(killed.glob("detections/*.safetensors")), *command, killed)
    assert "this sweep has not finished" in refusal("report", killed)
    kept = {path: path.stat().st_mtime_ns for path in killed.glob("detections/*.safetensors")}
    run(*command, killed)
    run(*command, tmp_path / "whole")
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert (killed / "results.json").read_text() == (tmp_path / "whole/results.json").read_text()


def test_killed_training_resumes_from_a_whole_checkpoint(scenes, tmp_path):
    command = ["train", "vres_tiny_scenes", "--data-root", scenes, "--work-dir", tmp_path, "--resume", "--cfg-options"]
    command += ["train_dataloader.dataset.indices=64", "train_cfg.max_epochs=4", "log_level=ERROR"]
    kill_when(lambda: any(tmp_path.glob("*epoch_2*")), *command)  # as a rule, while that file is being written
    saved = {path.name: load_from_mmdds(str(path))["meta"]["epoch"] for path in tmp_path.glob("epoch_*")}
    assert saved["epoch_1.pth"] == 1 and "epoch_4.pth" not in saved
    run(*command)
    assert load_from_mmdds(str(tmp_path / "epoch_4.pth"))["meta"]["iter"] == 16
    assert not any(tmp_path.glob(".*"))


def test_labelling_outlasts_a_full_disk_and_a_kill(trained, scenes, tmp_path):
    def command(folder):
        teacher = "model.data_preprocessor.teachers.0"
        options = [f"{teacher}.config=vres_tiny_scenes", f"{teacher}.checkpoint={trained}"]
        options += [f"{part}_dataloader.dataset.label_file={folder}/val.jsonl" for part in ("val", "test")]
        options += ["train_dataloader.dataset.label_file=None", "val_dataloader.dataset.pairs_per_image=60"]
        images = scenes / "val/images"
        return "label-pairs", "ddsrn_small_cpu", "--data-root", images, "-j", 0, "--cfg-options", *options

    path = tmp_path / "stopped/val.jsonl"
    with files_limited_to(9000):
        assert "val.jsonl: File too large" in refusal(*command(path.parent))
    _, records, complete = read_label_file(path)
    assert records and not complete
    kill_when(lambda: path.stat().st_size > 12_000, *command(path.parent))
    assert not read_label_file(path)[2]
    run(*command(path.parent))
    run(*command(tmp_path / "whole"))
    assert path.read_bytes() == (tmp_path / "whole/val.jsonl").read_bytes()
