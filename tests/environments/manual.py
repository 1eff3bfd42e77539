"""Run the manual's shell and Python blocks as they are written, on generated data and with every config cut short."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import torch
from manual_inputs import write_inputs
from mmengine.config import Config

import mmdds
from mmdds.cli import main
from mmdds.engine import config_edits

ROOT = Path(__file__).parents[2]
# The installation has checks of its own, and the measurements need the real samples and hours.
SKIPPED_PAGES, SKIPPED_PROGRAMS = ("measurements.md",), ("make", "source", "pip")
SUBSTITUTES = {
    "coxnet.md": {"CONFIG": "coxnet_tds_r50_fpn_1x_rgbtdroneperson", "CHECKPOINT": "work_dir/*/*/*/epoch_1.pth"},
    "": {
        "CONFIG": "vres_tiny_scenes",
        "CHECKPOINT": "vres.pth",
        r"epoch_\d+": "epoch_1",
        "hf://PekingU/rtdetr_v2_r18vd": "rtdetrv2_r18vd_120e_coco_rerun_48.1.pth",
        r"cuda(:0)?": "cuda" if torch.cuda.is_available() else "cpu",
    },
}
# What the Python fragments leave to the reader.
GIVEN = dict(
    mmdds=mmdds,
    reconstruction_loss=torch.nn.functional.l1_loss,
    restored=torch.rand(1, 3, 64, 64),
    reference=torch.rand(1, 3, 64, 64),
    detect=lambda images: [[[0, 0, 9, 9, 0.5, 0]]] * len(images),
    names=["disc"],
)


def cut_short(cfg):
    """One epoch of small images, with no weights to download for training."""
    for node in config_edits.nested_dicts([cfg[key] for key in cfg]):
        small = dict(scale=(96, 64), scales=[(96, 64)], sides=[64], max_epochs=1, pairs_per_image=2, stored_per_image=2)
        small |= dict(batch_size=2, num_workers=0, persistent_workers=False, save_optimizer=False)
        node.update({key: value for key, value in small.items() if key in node})
        if (node.get("init_cfg") or {}).get("type") == "Pretrained":
            node["init_cfg"] = None
    cfg.load_from = None
    return cfg


def run_line(line):
    program, *arguments = (str(next(Path().glob(word))) if "*" in word else word for word in shlex.split(line, True))
    if program == "mmdds":
        sys.exit(main(arguments))
    if program == "python":
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        sys.exit(subprocess.call([program, *arguments]))


def succeeds(language, code):
    """Each step gets a process of its own, which is forked so as not to import everything again."""
    with tempfile.TemporaryFile("w+") as output:
        if (child := os.fork()) == 0:
            status = 0
            for stream in (1, 2):
                os.dup2(output.fileno(), stream)
            try:
                run_line(code) if language == "sh" else exec(code, dict(GIVEN))
            except SystemExit as stop:
                status = int(bool(stop.code))
            except Exception:
                status = 1
                traceback.print_exc()
            sys.stdout.flush()
            os._exit(status)
        failed = os.waitpid(child, 0)[1]
        output.seek(0)
        print("FAIL" if failed else "ok  ", code.splitlines()[-1], *[output.read()[-1500:]] * bool(failed), flush=True)
    return not failed


def steps(page):
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        for pattern, substitute in (SUBSTITUTES[""] | SUBSTITUTES.get(page.name, {})).items():
            block = re.sub(pattern, substitute, block)
        for code in block.splitlines() if language == "sh" else [block]:
            if code.split()[0] not in SKIPPED_PROGRAMS:
                yield language, code


if __name__ == "__main__":
    torch.set_num_threads(1)  # a pool of threads would not survive the forks
    linked = dict.fromkeys(re.findall(r"\((docs/[\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    pages = [ROOT / name for name in sys.argv[1:] or ("README.md", *linked) if Path(name).name not in SKIPPED_PAGES]
    read_file, read_stock = Config.fromfile, config_edits.get_config
    Config.fromfile = lambda *arguments: cut_short(read_file(*arguments))
    config_edits.get_config = lambda name: cut_short(read_stock(name))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ("tools", "configs"):
            os.symlink(ROOT / name, name)
        write_inputs()
        results = [succeeds(*step) for page in pages for step in steps(page)]
    print(f"{sum(results)} of {len(results)} steps ran")
    sys.exit(not all(results))
