"""`mmdds convert` against supervision, as whole commands, on generated VOC and YOLO sets. Needs supervision."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import photograph, seconds, verdict

PEER = {
    "voc": "from_pascal_voc('images', 'xml')",
    "yolo": "from_yolo('images', 'labels', 'data.yaml')",
}


def write_set(root, count):
    random, picture = np.random.default_rng(0), io.BytesIO()
    Image.fromarray(photograph(240, 320)).save(picture, "JPEG")
    for folder in ("images", "labels", "xml"):
        (root / folder).mkdir()
    (root / "data.yaml").write_text("names: [a, b, c]")
    for index in range(count):
        if index % 50_000 == 0:  # file systems limit the links to one file
            original = root / "images" / f"{index}.jpg"
            original.write_bytes(picture.getvalue())
        else:
            os.link(original, root / "images" / f"{index}.jpg")
        boxes = [(k % 3, *random.integers(1, 100, 2), *random.integers(110, 230, 2)) for k in range(1 + index % 9)]
        lines = (
            f"{k} {(a + c) / 640:.6f} {(b + d) / 480:.6f} {(c - a) / 320:.6f} {(d - b) / 240:.6f}\n"
            for k, a, b, c, d in boxes
        )
        (root / "labels" / f"{index}.txt").write_text("".join(lines))
        corners = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
        objects = "".join(f"<object><name>{'abc'[k]}</name>{corners.format(*box)}</object>" for k, *box in boxes)
        size = "<size><width>320</width><height>240</height></size>"
        (root / "xml" / f"{index}.xml").write_text(f"<annotation>{size}{objects}</annotation>")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as root:
            write_set(Path(root), count)
            for format, reader in PEER.items():
                peer = [
                    "-c",
                    f"import supervision as sv; sv.DetectionDataset.{reader}.as_coco(annotations_path='./p.json')",
                ]
                ours, theirs = (
                    seconds(
                        partial(subprocess.run, [sys.executable, *command], cwd=root, check=True, capture_output=True),
                        1,
                        0,
                    )
                    for command in (["-m", "mmdds", "convert", format, ".", "--out", "m.json"], peer)
                )
                verdict(f"{count} {format} files: mmdds {ours:.1f} s, supervision {theirs:.1f} s", theirs / ours, 2)
