"""Wall time and peak memory of whole commands, on a small input and on ten times as much."""

import argparse
import json
import os
import shutil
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
from mmdds.config_files import find_config
from mmdds.datasets.scenes import write_scenes
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.engine.config_edits import load_config
from mmdds.video.encoding import video_writer

DETECTOR, PAIR_DETECTOR = "vres_tiny_scenes", "coxnet_tds_r18_cpu_msrs"
DDSRN = """
_base_ = "{base}"
model = dict(data_preprocessor=dict(teachers=[dict(config="{detector}", checkpoint="{weights}")]))
pairs = dict(data_root="val/images", stored_per_image=1, pairs_per_image=1)
train_dataloader = dict(dataset=pairs)
val_dataloader = test_dataloader = dict(dataset=pairs)
"""
COMMANDS = {
    "train, an epoch of 500 images": "train {d} --data-root . --cfg-options train_cfg.max_epochs=1",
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
    "infer-videos-to-json, 3 clips of 30 frames": "infer-videos-to-json -c {d} -r {w} --input_dir clips --output_dir j",
    "compute-confidence-drop, 4 records of 9,000 frames": "compute-confidence-drop --json_dir records --clear 0",
    "label-pairs, 500 pairs": "label-pairs ddsrn.py",
    "train DDSRN on those pairs, an epoch": "train ddsrn.py --cfg-options train_cfg.max_epochs=1",
    "export, 96 x 96 pixels": "export {d} {w} --out model.onnx --size {side} {side}",
    "test, 20 RGB-thermal pairs": "test {p} {pw} --data-root pairs",
    "relevance, the same": "relevance {p} {pw} --data-root pairs --out relevance",
    "infer-pair, 0.8 megapixels": "infer-pair {p} {pw} visible.png infrared.png --out pair.png",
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
    Path("train").symlink_to("val")
    random, count = np.random.default_rng(0), 150_000 * times
    for name in ("a.json", "b.json"):
        rows = np.column_stack([random.uniform(1, 200, (count, 4)).round(1), random.random(count).round(3)]).tolist()
        found = [dict(image_id=i // 300, category_id=i % 3, bbox=row[:4], score=row[4]) for i, row in enumerate(rows)]
        Path(name).write_text(json.dumps(found))
    Path("4k").mkdir()
    for index in range(times):
        cv2.imwrite(f"4k/{index}.jpg", photograph(2160, 3840, index))
    torch.save(DDSRNNetwork(16).state_dict(), "ddsrn.pt")


def write_clip(path, length, height=360, width=640):
    picture = photograph(height, width)
    with video_writer(path, width, height, Fraction(30)) as write:
        for index in range(length):
            write(np.roll(picture, index, 1), Fraction(index, 30))


def write_videos(times):
    write_clip("long.mp4", 300 * times)
    write_clip("short.mp4", 30 * times)
    write_clip("4k.mp4", 3 * times, 2160, 3840)
    write_clip("clip.mp4", 30)
    for folder in ("clips", "records"):
        Path(folder).mkdir()
    for index in range(3 * times):
        shutil.copy("clip.mp4", f"clips/{index}.mp4")
    found = [dict(bbox_xyxy=[10.5, 20.5, 30.5, 40.5], score=0.5, label=0, class_name="drone")] * 5
    frames = [dict(index=index, time_s=index / 30, detections=found) for index in range(9000 * times)]
    for index in range(4):
        Path(f"records/{index}.json").write_text(json.dumps(dict(schema_version=1, frames=frames)))


def write_pairs(times):
    def write(visible, infrared, picture):
        cv2.imwrite(visible, picture)
        cv2.imwrite(infrared, picture.max(2))

    for folder in ("visible", "infrared", "labels_infrared"):
        Path("pairs", folder).mkdir(parents=True)
    for index in range(20 * times):
        name = f"002{index:03}"  # the config holds out the names that start with 002
        write(f"pairs/visible/{name}.png", f"pairs/infrared/{name}.png", photograph(480, 640, index))
        Path(f"pairs/labels_infrared/{name}.txt").write_text("0 0.5 0.5 0.05 0.1\n0 0.2 0.7 0.02 0.04\n")
    write("visible.png", "infrared.png", photograph(round(768 * times**0.5), round(1024 * times**0.5)))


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
            write_videos(times)
            write_pairs(times)
            pair_weights = weights_for(load_config(PAIR_DETECTOR), "pairs")
            weights = args.checkpoint or weights_for(load_config(DETECTOR), folder)
            base = find_config("ddsrn_small_cpu")
            Path("ddsrn.py").write_text(DDSRN.format(base=base, detector=DETECTOR, weights=weights))
            names = dict(d=DETECTOR, w=weights, p=PAIR_DETECTOR, pw=pair_weights, side=16 * round(6 * times**0.5))
            for title, command in COMMANDS.items():
                if args.only in title:
                    filled = command.format(**names, cells="--corruptions fog --severities 1 4")
                    results.setdefault(title, []).append("{:.1f} s, {} MiB".format(*measure(filled.split())))
            os.chdir("/")
    for title, (small, large) in results.items():
        print(f"| {title} | {small} | {large} |")
    verdict("mmdds --help", measure(["--help"])[0], 0.3, " s", at_most=True)
