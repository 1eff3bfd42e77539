#!/usr/bin/env bash
set -euo pipefail
repository="$(cd "$(dirname "$0")/../.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

use() {
    mkdir "$1"
    cd "$1"
    python - <<'PYTHON'
from fractions import Fraction

import cv2

import mmdds
from mmdds.datasets.scenes import write_scenes
from mmdds.video.encoding import video_writer

assert "site-packages" in mmdds.__file__
write_scenes("scenes/train", 64, seed=0)
write_scenes("scenes/val", 8, seed=1)
with video_writer("clip.mp4", 96, 96, Fraction(10)) as write:
    for index in range(8):
        write(cv2.imread(f"scenes/val/images/{index:05}.png"), Fraction(index, 10))
PYTHON
    shipped=(vres_tiny_scenes --data-root scenes)
    mmdds train "${shipped[@]}" --work-dir run --cfg-options train_cfg.max_epochs=1 > log
    mmdds train "${shipped[@]}" --work-dir run --cfg-options train_cfg.max_epochs=2 --resume > log
    grep "resumed epoch: 1" log
    mmdds test "${shipped[@]}" run/epoch_2.pth --dds fog:3 > log
    grep -o "dds/dds: [0-9.]*" log
    mmdds sweep "${shipped[@]}" --checkpoint run/epoch_2.pth --corruptions frost --out sweep
    mmdds infer-video -c vres_tiny_scenes -r run/epoch_2.pth --input clip.mp4 --output boxes.mp4
    test -s sweep/report.html -a -s boxes.mp4
    cd ..
}

"${PYTHON:-python3}" -m venv environment
source environment/bin/activate
git clone --quiet "$repository" source
pip wheel --quiet --no-deps --wheel-dir wheels ./source
pip install --quiet --no-compile --only-binary=:all: wheels/*.whl
use from-wheel
pip uninstall --quiet --yes mmdds
pip install --quiet "git+file://$repository"
use from-git
echo "mmdds works from a wheel and from a git URL"
