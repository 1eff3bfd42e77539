"""Generated stand-ins for the files that the manual's commands name."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import cv2
import torch

import mmdds.plugin  # noqa: F401

# isort: split
from mmdet.datasets import CocoDataset
from mmdet.registry import MODELS
from mmengine.registry import init_default_scope

from mmdds.datasets.formats import Source, read_labels, write_coco
from mmdds.datasets.scenes import write_scenes
from mmdds.ddsrn.network import DDSRNNetwork
from mmdds.engine.config_edits import load_config
from mmdds.video.encoding import video_writer

SCENES = Path("work_dirs/demo/data")
CORNERS = "<xmin>8</xmin><ymin>8</ymin><xmax>40</xmax><ymax>40</ymax>"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def copy_images(folder):
    return sorted(Path(shutil.copytree(SCENES / "val/images", folder)).iterdir())


def write_labelled(images, labels, suffix, text):
    for image in copy_images(images):
        write(Path(labels, image.stem + suffix), text)


def write_voc(root, name):
    text = f"<annotation><object><name>{name}</name><bndbox>{CORNERS}</bndbox></object></annotation>"
    write_labelled(f"{root}/img", f"{root}/xml", ".xml", text)


def write_as_coco(images, path, classes):
    copy_images(images)
    labels = read_labels("vres", Source(images=images, labels=str(SCENES / "val/labels")))
    renamed = dict(zip(labels.categories, classes, strict=False))
    write_coco(labels.with_classes(classes, renamed), path, images)


def write_inputs():
    write_scenes(SCENES / "train", 8, seed=0)
    write_scenes(SCENES / "val", 6, seed=1)
    for folder in ("photos", "clean", "degraded"):
        first, *_ = copy_images(folder)
    image = cv2.imread(str(first))
    for name in ("photo.jpg", "visible.jpg", "thermal.jpg"):
        cv2.imwrite(name, image)
    for split in ("train", "val"):
        write_voc(f"my_data/{split}", "drone")
        write_voc(f"data/DUT_AntiUAV_Det/{split}", "UAV")
        write_labelled(f"my_pets/{split}/images", f"my_pets/{split}/labels", ".txt", "1 0.5 0.5 0.2 0.3")
        drones = f"VisDrone2019-DET-{split}"
        write_labelled(f"{drones}/images", f"{drones}/annotations", ".txt", "8,8,30,30,1,4,0,0")
        coco = f"data/coco/{split}2017", f"data/coco/annotations/instances_{split}2017.json"
        write_as_coco(*coco, CocoDataset.METAINFO["classes"])
        pairs = "data/RGBTDronePerson"
        write_as_coco(f"{pairs}/{split}/visible", f"{pairs}/{split}_thermal.json", ("person", "rider", "crowd"))
        copy_images(f"{pairs}/{split}/thermal")
    write_labelled("KITTI/training/image_2", "KITTI/training/label_2", ".txt", "Car 0 0 0 8 8 40 40 1 1 1 0 0 0 0")
    write_voc("site_a", "UAV")
    write_as_coco("site_b", "site_b.json", ("drone", "bird", "kite"))
    shutil.copy(coco[1], "instances_val2017.json")
    image_id = json.loads(Path(coco[1]).read_text())["images"][0]["id"]
    for name, score in (("clean", 0.8), ("foggy", 0.4)):
        write(f"{name}.bbox.json", json.dumps([dict(image_id=image_id, category_id=1, bbox=[0, 0, 9, 9], score=score)]))
    for name in ("videos/video1.mp4", "videos/video2.mp4", "clip.mp4"):
        with video_writer(name, 96, 96, Fraction(10)) as write_frame:
            for index in range(4):
                write_frame(image, Fraction(index, 10))
    write("clip.csv", "frame,x,y,w,h\n0,8,8,30,30\n")
    torch.save(DDSRNNetwork(8).state_dict(), "best_model.pt")
    init_default_scope("mmdet")
    weights = {"vres.pth": "vres_tiny_scenes", "rtdetrv2_r18vd_120e_coco_rerun_48.1.pth": "rtdetrv2_r18vd_120e_coco"}
    for name, config in weights.items():
        torch.save(MODELS.build(load_config(config).model).state_dict(), name)
