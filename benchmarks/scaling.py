"""Wall time and peak memory of whole commands, on a small input and on ten times as much."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import photograph, verdict, weights_for

import mmdds.plugin  # noqa: F401
from mmdds.datasets.scenes import write_scenes
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.engine.config_edits import load_config
from mmdds.video.encoding import video_writer

DETECTOR = "vres_tiny_scenes"
COMMANDS = {
    "test, 500 images": "test {d} {w} --data-root . --dds fog:3 --work-dir test",
    "sweep, 500 images of mixed sizes, 2 cells": "sweep {d} --checkpoint {w} --data-root . {cells} --out sweep",
    "report of that": "report sweep",
    "corrupt, the same": "corrupt --images val/images {cells} --out export",
    "merge, 500 images": "merge vres:val --out merged",
    "score, 500 images of 300 detections": "score a.json b.json",
    "predict-dds, 500 images": "predict-dds val/images export/corrupted/fog/1 --model ddsrn.pt",
    "infer-video, 300 frames": "infer-video -c {d} -r {w} --input long.mp4 --output out.mp4 --json out.json",
    "infer-video, 3 frames of 4K": "infer-video -c {d} -r {w} --input 4k.mp4 --output out.mp4",
    "weather, 30 frames": "weather -c {d} -r {w} --input short.mp4 --out weather",
    "sweep, 1 image of 4K, 2 cells": "sweep {d} --checkpoint {w} --images 4k {cells} --out sweep4k --no-report",
}
# A child's peak memory starts from its parent's, so a small process starts each command and reports on it.
MEASURE = (
    "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "_, status, usage = os.wait4(child.pid, 0); print(usage.ru_maxrss >> 10); sys.exit(status != 0)"
)


def write_inputs(times):
    for index in range(10):
        write_scenes(f"val/{index}", 50 * times, seed=index, side=64 + 12 * index)
    for folder in ("images", "labels"):
        Path("val", folder).mkdir()
        for path in Path("val").glob(f"?/{folder}/*"):
            path.rename(f"val/{folder}/{path.parts[1]}_{path.name}")
    random, count = np.random.default_rng(0), 150_000 * times
    for name in ("a.json", "b.json"):
        rows = np.column_stack([random.uniform(1, 200, (count, 4)).round(1), random.random(count).round(3)]).tolist()
        found = [dict(image_id=i // 300, category_id=i % 3, bbox=row[:4], score=row[4]) for i, row in enumerate(rows)]
        Path(name).write_text(json.dumps(found))
    for name, frames, height, width in (("long", 300, 360, 640), ("short", 30, 360, 640), ("4k", 3, 2160, 3840)):
        picture = photograph(height, width)
        with video_writer(f"{name}.mp4", width, height, Fraction(30)) as write:
            for index in range(frames * times):
                write(np.roll(picture, index, 1), Fraction(index, 30))
    Path("4k").mkdir()
    for index in range(times):
        cv2.imwrite(f"4k/{index}.jpg", photograph(2160, 3840, index))
    torch.save(DDSRNNetwork(16).state_dict(), "ddsrn.pt")


def measure(arguments):
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURE, sys.executable, "-m", "mmdds", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr[-2000:])
    return time.perf_counter() - start, int(finished.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=os.path.abspath, help=f"of {DETECTOR} (default: random weights)")
    parser.add_argument("--only", default="", help="run the rows whose titles contain this")
    args, results = parser.parse_args(), {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write_inputs(times)
            weights = args.checkpoint or weights_for(load_config(DETECTOR), folder)
            for title, command in COMMANDS.items():
                if args.only in title:
                    filled = command.format(d=DETECTOR, w=weights, cells="--corruptions fog --severities 1 4")
                    results.setdefault(title, []).append("{:.1f} s, {} MiB".format(*measure(filled.split())))
            os.chdir("/")
    for title, (small, large) in results.items():
        print(f"| {title} | {small} | {large} |")
    verdict("mmdds --help", measure(["--help"])[0], 0.3, " s", at_most=True)
