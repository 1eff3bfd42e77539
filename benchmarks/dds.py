"""mmdds.dds_score against the plain loop of the tests, which is given ready Python lists."""

import sys
from pathlib import Path

from timing import seconds, verdict

import mmdds

sys.path.append(str(Path(__file__).parents[1]))
from tests.references import plain_dds, random_detections


def compare(images, count):
    reference, degraded = random_detections(0, images, count, least=count)
    for rows in (*reference, *degraded):
        rows[:, 4] = 0.25 + 0.75 * rows[:, 4]  # every detection takes part
    pairs = [(a.tolist(), b.tolist()) for a, b in zip(reference, degraded, strict=True)]
    theirs = seconds(lambda: [plain_dds(*pair) for pair in pairs], repeats=1, warm_up=0)
    ours = seconds(lambda: mmdds.dds_score(reference, degraded), repeats=5)
    print(f"{images} images of {count} detections: loop {theirs * 1e3:.0f} ms, mmdds {ours * 1e3:.1f} ms")
    verdict("ratio", theirs / ours, 10)


if __name__ == "__main__":
    for size in ((256, 50), (5000, 50), (500, 300)):
        compare(*size)
