import functools
import http.server
import os
import threading

import pytest
import torch
from mmdet.apis import DetInferencer
from mmengine.runner import CheckpointLoader

import mmdds
from mmdds import safe_load
from mmdds.config_files import find_config
from tests.commands import run


@pytest.fixture(params=["current", "before 2.6"])
def torch_version(request, monkeypatch):
    if request.param != "current":
        monkeypatch.setattr(safe_load, "TorchVersion", lambda version: "2.1")


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_training_checkpoint_loads(trained, torch_version):
    checkpoint = CheckpointLoader.load_checkpoint(str(trained))
    assert checkpoint["meta"]["epoch"] == 4 and checkpoint["message_hub"]["log_scalars"]["train/loss"].mean() > 0


def test_code_in_a_checkpoint_is_refused(tmp_path, torch_version):
    for payload in (Calls(os.mkdir, (str(tmp_path / "ran"),)), Calls(getattr, ("", "__class__"))):
        torch.save(dict(state_dict=payload), tmp_path / "bad.pth")
        with pytest.raises(mmdds.InputError, match=r"bad\.pth: refused"):
            CheckpointLoader.load_checkpoint(str(tmp_path / "bad.pth"))
    assert not (tmp_path / "ran").exists()


def test_a_stored_config_is_never_executed(trained, scenes, tmp_path):
    checkpoint = CheckpointLoader.load_checkpoint(str(trained))
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    checkpoint["meta"].update(config=code, cfg=code)
    checkpoint["message_hub"]["runtime_info"]["cfg"] = code
    torch.save(checkpoint, tmp_path / "bad.pth")
    options = ["--resume", tmp_path / "bad.pth", "--cfg-options", "train_cfg.max_epochs=4"]
    run("train", "vres_tiny_scenes", "--data-root", scenes, "--work-dir", tmp_path, *options)
    with pytest.raises(ValueError, match="Cannot find the config"):
        DetInferencer(weights=str(tmp_path / "bad.pth"))
    assert not (tmp_path / "ran").exists()


def test_urls_load_through_the_same_guard(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    torch.save(dict(weight=torch.ones(2)), tmp_path / "good.pth")
    torch.save(dict(weight=Calls(os.getcwd, ())), tmp_path / "bad.pth")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert CheckpointLoader.load_checkpoint(f"{url}/good.pth")["weight"].tolist() == [1, 1]
            with pytest.raises(mmdds.InputError, match="refused"):
                CheckpointLoader.load_checkpoint(f"{url}/bad.pth")
        finally:
            server.shutdown()


def test_a_cut_off_file_is_named(trained, tmp_path):
    (tmp_path / "cut.pth").write_bytes(trained.read_bytes()[:5000])
    with pytest.raises(mmdds.InputError, match=r"cut\.pth: not a checkpoint, or a damaged"):
        CheckpointLoader.load_checkpoint(str(tmp_path / "cut.pth"))


def test_det_inferencer_finds_the_shapes(trained, scenes):
    inferencer = DetInferencer(find_config("vres_tiny_scenes"), str(trained), show_progress=False)
    found = inferencer(str(scenes / "val/images/00000.png"))["predictions"][0]
    expected = {int(line[0]) for line in (scenes / "val/labels/00000.txt").read_text().splitlines()}
    assert found["labels"][0] in expected and found["scores"][0] > 0.3
