"""Train a small VRes on generated scenes, then measure what corruptions cost it."""

import subprocess
import sys
from pathlib import Path

from mmdds.datasets.scenes import write_scenes

TOOLS, WORK = Path(__file__).parent, Path("work_dirs/demo")


def run(*arguments):
    print("$ python", *arguments, flush=True)
    if status := subprocess.call([sys.executable, *map(str, arguments)]):
        sys.exit(status)


if __name__ == "__main__":
    write_scenes(WORK / "data/train", 800, seed=0)
    write_scenes(WORK / "data/val", 100, seed=1)
    run(TOOLS / "train.py", "vres_tiny_scenes", "--work-dir", WORK, "--seed", 0)
    checkpoint = (WORK / "last_checkpoint").read_text()
    run(TOOLS / "test.py", "vres_tiny_scenes", checkpoint, "--work-dir", WORK, "--dds", "fog:3")
    cells = ["--corruptions", "gaussian_noise", "motion_blur", "snow", "fog", "contrast", "jpeg_compression"]
    run("-m", "mmdds", "sweep", "vres_tiny_scenes", "--checkpoint", checkpoint, *cells, "--out", WORK / "sweep")
