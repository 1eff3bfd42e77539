"""Input past each limit in docs/limits.md is refused, under a memory cap that is far too low to take it in."""

import contextlib
import io
import json
import re
import resource
import struct
import zlib
from pathlib import Path

import pytest
import torch
from PIL import Image

from mmdds.ddsrn.network import DDSRNNetwork
from tests.commands import refusal


@contextlib.contextmanager
def memory_limited_to(more):
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + more, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


def write_png(path, width, height):
    """A small file whose header claims this size."""
    Image.new("RGB", (40, 40)).save(buffer := io.BytesIO(), "PNG")
    png = bytearray(buffer.getvalue())
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    path.parent.mkdir()
    path.write_bytes(png)


def write_sparse(path, size):
    with open(path, "ab") as file:
        file.truncate(size)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("limits")
    sizes = dict(huge=(60_000, 60_000), wide=(8193, 8000), large=(7000, 6000))
    for name, size in (sizes | dict.fromkeys(("heavy", "long", "laughs", "index"), (40, 40))).items():
        write_png(root / name / "a.png", *size)
    for name, size in {"heavy/a.png": 2 << 30, "long/a.txt": 1 << 30, "big.json": 5 << 30, "big.csv": 1 << 30}.items():
        write_sparse(root / name, size)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (root / "laughs/a.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><annotation>&e10;</annotation>')
    (root / "index/a.txt").write_text("4000000000 0.5 0.5 0.2 0.2\n")
    (root / "crowd.json").write_text(json.dumps([dict(image_id=1, category_id=1, bbox=[0, 0, 9, 9], score=1)] * 30_000))
    (root / "wide.y4m").write_text("YUV4MPEG2 W16000 H16000 F25:1 C420\n")
    (root / "small.y4m").write_bytes(b"YUV4MPEG2 W32 H32 F25:1 Cmono\nFRAME\n" + bytes(1024))
    torch.save(DDSRNNetwork(8).state_dict(), root / "ddsrn.pt")
    return root


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("corrupt --images huge --out out", "a.png: larger than the limit of 85 megapixels"),
        ("corrupt --images wide --out out", "a.png: corruptions need sides from 32 to 8192"),
        ("corrupt --images heavy --out out", "a.png: larger than the limit of 1024 MiB"),
        ("predict-dds large large --model ddsrn.pt --device cpu", "a.png: is 7000x6000, but DDSRN takes"),
        ("infer-video -c vres_tiny_scenes --input wide.y4m --output out.mp4", "limit of 8192 pixels a side"),
        ("convert yolo long --out out.json", "a.txt: larger than the limit of 16 MiB"),
        ("convert voc laughs --out out.json", "a.xml: .*[Ee]ntit"),
        ("convert yolo index --out out.json", "a.txt:1: .*class"),
        ("weather -c vres_tiny_scenes --input small.y4m --boxes big.csv --out out", "limit of 256 MiB"),
        ("score big.json big.json", "big.json: larger than the limit of 4096 MiB"),
        ("score crowd.json crowd.json", "crowd.json.* 30000 detections.* the limit is 10000"),
        ("sweep vres_tiny_scenes --resamples 1000000000 --out out", "resamples must be from 0 to 10000"),
    ],
)
def test_input_past_a_limit_is_refused(command, message, inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    with memory_limited_to(300 << 20):
        assert re.search(message, refusal(*command.split()))
