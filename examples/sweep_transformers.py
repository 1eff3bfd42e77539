"""Sweep a detector from transformers: python examples/sweep_transformers.py IMAGES [ANNOTATIONS]"""

import sys

import torch
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import mmdds

NAME, DEVICE = "facebook/detr-resnet-50", "cuda" if torch.cuda.is_available() else "cpu"
processor = AutoImageProcessor.from_pretrained(NAME)
model = AutoModelForObjectDetection.from_pretrained(NAME).eval().to(DEVICE)


def detect(images):
    outputs = model(**processor(list(images), return_tensors="pt").to(DEVICE))
    found = processor.post_process_object_detection(outputs, 0.0, [images.shape[2:]] * len(images))
    return [torch.column_stack([one["boxes"], one["scores"], one["labels"]]) for one in found]


if __name__ == "__main__":
    data = dict(zip(("images", "ann"), sys.argv[1:], strict=False))
    cells = dict(corruptions=["fog"], severities=[1, 5])
    results = mmdds.sweep(detect, classes=model.config.id2label, model_id=NAME, **data, **cells, out="work_dirs/hf")
    print(results["clean"]["mAP"], results["summary"]["mAP"], results["summary"]["mean_dds"])
