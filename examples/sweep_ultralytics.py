"""Sweep an Ultralytics YOLO: python examples/sweep_ultralytics.py yolo26n.pt IMAGES [ANNOTATIONS]"""

import sys

from ultralytics import YOLO

import mmdds

model = YOLO(sys.argv[1])


def detect(images):
    bgr = images.flip(1).permute(0, 2, 3, 1).contiguous().cpu().numpy()
    return [result.boxes.data for result in model.predict(list(bgr), conf=0.001, verbose=False)]


if __name__ == "__main__":
    data = dict(zip(("images", "ann"), sys.argv[2:], strict=False))
    cells = dict(corruptions=["fog"], severities=[1, 5])
    results = mmdds.sweep(detect, classes=model.names, name=sys.argv[1], **data, **cells, out="work_dirs/yolo")
    print(results["clean"]["mAP"], results["summary"]["mAP"], results["summary"]["mean_dds"])
