import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mmdds
from mmdds.datasets.detection import DetectionDataset
from mmdds.datasets.formats import Source, read_labels, write_coco
from mmdds.datasets.images import read_header, read_rgb
from mmdds.evaluation.coco import CocoScorer, Truth
from tests.commands import refusal, run

WIDTH, HEIGHT = 80, 50


def voc_xml(boxes, size=(WIDTH, HEIGHT), extra=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>car</name>{extra}<bndbox>{corners.format(*box)}</bndbox></object>\n" for box in boxes
    )
    return f"<annotation>\n<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>\n"


def fractions(x1, y1, x2, y2):
    return (x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT


WRITERS = {
    "voc": voc_xml,
    "yolo": lambda boxes: "".join("0 {} {} {} {}\n".format(*fractions(*box)) for box in boxes),
    "vres": lambda boxes: "".join("0 {0} {1} {3} {2}\n".format(*fractions(*box)) for box in boxes),
    "kitti": lambda boxes: "".join("Car 0 0 0 {} {} {} {} 1 1 1 0 0 0 0\n".format(*box) for box in boxes),
    "visdrone": lambda boxes: "".join(f"{a},{b},{c - a},{d - b},1,4,0,0\n" for a, b, c, d in boxes),
}
BOXES = [(10, 5, 40, 20), (0, 30, 80, 50)]


def write_pair(root, format, text, name="a", image="images/{}.jpg", label="labels/{}.{}", **save):
    paths = root / image.format(name), root / label.format(name, "xml" if format == "voc" else "txt")
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (WIDTH, HEIGHT)).save(paths[0], **save)
    paths[1].write_bytes(text.encode())


def corners(labels):
    return np.array([box[:4] for image in labels.images for box in image.boxes]).reshape(-1, 4)


def read(format, root, **options):
    return read_labels(format, Source(str(root), **options))


spans = st.lists(st.integers(0, 400), min_size=2, max_size=2, unique=True).map(sorted)
random_boxes = st.lists(st.builds(lambda x, y: (x[0] / 5, y[0] / 8, x[1] / 5, y[1] / 8), spans, spans), max_size=5)


@given(st.sampled_from(list(WRITERS)), random_boxes)
def test_boxes_survive_a_round_trip_through_coco(tmp_path_factory, format, boxes):
    root = tmp_path_factory.mktemp("trip")
    write_pair(root, format, WRITERS[format](boxes))
    write_coco(read(format, root), root / "out/coco.json")
    np.testing.assert_allclose(corners(read("coco", root / "out/coco.json")), np.reshape(boxes, (-1, 4)), atol=1e-3)


@pytest.mark.parametrize("format", WRITERS)
def test_files_as_people_save_them(format, tmp_path):
    text = WRITERS[format](BOXES)
    saved = ["\ufeff" + text, text.replace("\n", "\r\n"), text.replace(" ", "\t"), "\n" + text.replace("\n", " \n\n")]
    for index, variant in enumerate([*saved, text.replace(" ", "  ").rstrip()]):
        write_pair(tmp_path, format, variant, f"a.{index}")
    suffix = "XML" if format == "voc" else "TXT"
    write_pair(tmp_path, format, text, image="images/caf\u00e9 图.JPG", label=f"labels/cafe\u0301 图.{suffix}")
    (tmp_path / "images/._a.0.jpg").write_text("a Mac's resource fork")
    np.testing.assert_allclose(corners(read(format, tmp_path)), BOXES * 6, atol=1e-6)


@pytest.mark.parametrize(
    ("image", "label"),
    [("images/{0}/a.jpg", "labels/{0}/a.{1}"), ("{0}/img/a.jpg", "{0}/xml/a.{1}"), ("{0}/a.png", "{0}/a.{1}")],
)
def test_usual_layouts_and_splits(image, label, tmp_path):
    for name, boxes in (("train", BOXES), ("val", BOXES[:1])):
        write_pair(tmp_path, "yolo", WRITERS["yolo"](boxes), name, image, label)
    (tmp_path / "data.yaml").write_text("names:\n  0: no\n")
    named = str((tmp_path / label.format("val", "txt")).parent)
    assert [len(corners(read("yolo", tmp_path, **o))) for o in ({}, dict(split="train"), dict(labels=named))] == [
        3,
        2,
        1,
    ]
    assert read("yolo", tmp_path, labels=named).categories == {"no": 1}
    assert len(read("yolo", tmp_path, labels=named).images) == 1


def test_yolo_backgrounds_and_polygons(tmp_path):
    write_pair(tmp_path, "yolo", "1 0.1 0.2 0.5 0.1 0.25 0.9\n")
    write_pair(tmp_path, "yolo", "", "empty")
    Image.new("RGB", (40, 40)).save(tmp_path / "images/unlabelled.png")
    (tmp_path / "labels/classes.txt").write_text("0 cat\n1 traffic light\n")
    labels = read("yolo", tmp_path)
    assert [[box[:5] for box in image.boxes] for image in labels.images] == [[(8, 5, 40, 45, "traffic light")], [], []]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_follow_the_exif_orientation(orientation, suffix, tmp_path):
    write_pair(tmp_path, "voc", voc_xml([(8, 16, 32, 24)]), image=f"images/a.{suffix}")
    picture, exif, path = Image.new("RGB", (WIDTH, HEIGHT)), Image.Exif(), tmp_path / f"images/a.{suffix}"
    picture.paste("white", (8, 16, 32, 24))
    exif[0x0112] = orientation
    picture.save(path, exif=exif)
    pixels = read_rgb(path)
    assert read_header(path)[:2] == pixels.shape[:0:-1]
    rows, columns = np.nonzero(pixels[1] > 128)
    upright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    if orientation >= 5:  # the declared size shows that the boxes were drawn on the stored pixels
        assert corners(read("voc", tmp_path)).tolist() == [upright]
    (tmp_path / "labels/a.xml").write_text(voc_xml([upright], pixels.shape[:0:-1]))
    assert corners(read("voc", tmp_path)).tolist() == [upright]


def test_a_turned_webp_is_refused_where_opencv_would_leave_it_on_its_side(tmp_path, monkeypatch):
    monkeypatch.setattr("cv2.getVersionMajor", lambda: 4)
    monkeypatch.setattr("cv2.getVersionMinor", lambda: 12)
    picture, exif = Image.new("RGB", (WIDTH, HEIGHT)), Image.Exif()
    picture.save(tmp_path / "plain.webp")
    assert read_header(tmp_path / "plain.webp") == (WIDTH, HEIGHT, 1)
    exif[0x0112] = 3
    picture.save(tmp_path / "turned.webp", exif=exif)
    with pytest.raises(mmdds.InputError, match=r"turned\.webp: .* needs OpenCV 4\.13"):
        read_header(tmp_path / "turned.webp")


def test_a_declared_size_is_scaled_or_refused(tmp_path):
    write_pair(tmp_path, "voc", voc_xml([(20, 10, 80, 40)], (160, 100)))
    assert corners(read("voc", tmp_path)).tolist() == [[10, 5, 40, 20]]
    write_pair(tmp_path, "voc", voc_xml(BOXES, (100, 100)))
    with pytest.raises(mmdds.InputError, match=r"a\.xml declares 100x100, but .*a\.jpg is 80x50"):
        read("voc", tmp_path)
    assert len(corners(read("voc", tmp_path, ignore_declared_size=True))) == 2


def test_ignored_boxes_reach_training_and_evaluation(tmp_path):
    write_pair(tmp_path / "voc", "voc", voc_xml(BOXES[:1], extra="<difficult>1</difficult>"))
    assert DetectionDataset("voc", data_root=str(tmp_path / "voc")).get_data_info(0)["instances"][0]["ignore_flag"]
    write_pair(
        tmp_path / "air", "visdrone", "0,0,40,50,0,0,0,0,\n50,0,9,9,1,11,0,0\n60,20,9,9,0,5,0,0\n50,30,9,9,1,4,0,0\n"
    )
    dataset = DetectionDataset("visdrone", data_root=str(tmp_path / "air"), metainfo=dict(classes=("van", "car")))
    instances = dataset.get_data_info(0)["instances"]
    assert [(box["bbox_label"], box["ignore_flag"]) for box in instances] == [(0, 1), (1, 1)] * 3 + [(1, 0)]
    detections = np.array([[5, 5, 9, 9, 0.9, 1, 0], [50, 30, 59, 39, 0.5, 1, 0]])
    assert CocoScorer(Truth.from_instances([instances], 2))(detections)["mAP"] == pytest.approx(1)


def test_category_ids_are_mapped_by_name(tmp_path):
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    categories = [dict(id=7, name="dog"), dict(id=3, name="cat")]
    annotations = [dict(id=0, image_id=0, category_id=7, bbox=[1, 1, 9, 9])]
    content = dict(images=[dict(id=0, file_name="a.png")], annotations=annotations, categories=categories)
    (tmp_path / "a.json").write_text(json.dumps(content))
    options = dict(data_root=str(tmp_path), ann_file="a.json")
    dataset = DetectionDataset("coco", metainfo=dict(classes=("cat", "dog")), **options)
    assert dataset.metainfo["category_ids"] == (3, 7) and dataset.get_data_info(0)["instances"][0]["bbox_label"] == 1
    with pytest.raises(mmdds.InputError, match=r"a\.json: the labels have the classes dog, cat, none of which"):
        DetectionDataset("coco", metainfo=dict(classes=("drone",)), **options)


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("yolo", "0 .5 .5 .1 .1\n\n0 .5 .5 .1", "a.txt:3: expected class x y w h, or a polygon, but found 4 values"),
        ("yolo", "0 40 25 8 8", "a.txt:1: 40 is not a fraction"),
        ("yolo", "0 0,5 0,5 0,1 0,1", "a.txt:1: '0,5' is not a finite number"),
        ("vres", "0 nan .5 .1 .1", "a.txt:1: 'nan' is not a finite number"),
        ("vres", "1e9 .5 .5 .1 .1", "a.txt:1: class 1e+09 is not an index"),
        ("kitti", "Car 0 0 0 1 2", "a.txt:1: expected KITTI's 15 fields"),
        ("visdrone", "1,1,5,5,1,12,0,0", "a.txt:1: category 12"),
        ("voc", "<annotation>\n<object>", "a.xml: not valid XML: no element found: line 2"),
        ("voc", voc_xml([(1, 1, 5, 5), (1, 1, "x", 5)]), "a.xml: object 2: 'x' is not a finite number"),
        ("voc", '<!DOCTYPE a [<!ENTITY e "ee">]><annotation>&e;</annotation>', "declares XML entities"),
        pytest.param("voc", " " * (17 << 20), "a.xml: larger than the limit of 16 MiB", id="huge"),
    ],
)
def test_a_malformed_file_is_refused_and_the_output_kept(format, text, message, tmp_path):
    write_pair(tmp_path, format, text)
    (tmp_path / "out.json").write_text("earlier")
    assert message in refusal("convert", format, tmp_path, "--out", tmp_path / "out.json")
    assert (tmp_path / "out.json").read_text() == "earlier"


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(mmdds.InputError, match="larger than the limit of 85 megapixels"):
        read_rgb(tmp_path / "a.png")


def test_three_encodings_of_the_same_images_agree(samples):
    sets = [
        read(format, samples / "formats" / name)
        for format, name in [("voc", "voc_official"), ("voc", "voc_cvat"), ("yolo", "yolo")]
    ]
    listed = [[(box.name, *box[:4]) for image in one.images for box in sorted(image.boxes)] for one in sets]
    for other in listed:
        assert len(other) == 11 and [row[0] for row in other] == [row[0] for row in listed[0]]
        np.testing.assert_allclose([row[1:] for row in other], [row[1:] for row in listed[0]], atol=0.01)


@pytest.mark.parametrize(
    ("arguments", "objects"),
    [
        ("kitti formats/kitti", 10),
        ("visdrone formats/visdrone", 824),
        ("voc formats/voc_official", 11),
        ("voc formats/voc_cvat", 11),
        ("voc formats/voc_labelimg", 6),
        ("voc formats/voc_roboflow", 77),
        ("yolo formats/yolo", 11),
        ("voc uav/halmstad", 333),
        ("voc uav/dut_xml_only", 3),
        ("yolo rgbt/msrs --images rgbt/msrs/infrared --labels rgbt/msrs/labels_fusion", 467),
        ("coco coco/annotations/instances_val2017.json --images coco/val2017", 1765),
        ("coco rgbt/vtuav_det/test.json --images rgbt/vtuav_det/thermal --skip-unreadable", 5),
    ],
)
def test_every_sample_converts_and_scores_one_against_itself(arguments, objects, samples, tmp_path, monkeypatch):
    monkeypatch.chdir(samples)
    run("convert", *arguments.split(), "--out", tmp_path / "out.json")
    content = json.loads((tmp_path / "out.json").read_text())
    assert sum(not box["iscrowd"] for box in content["annotations"]) == objects
    labels = read("voc", "uav/dut_xml_only") if "dut" in arguments else read("coco", tmp_path / "out.json")
    truth = Truth.from_labels(labels)
    itself = np.column_stack([truth.boxes, np.ones(len(truth.label)), truth.label, truth.image])[~truth.ignore]
    assert CocoScorer(truth, 1000)(itself)["mAP"] == pytest.approx(1)


def test_the_kitti_visdrone_preset(tmp_path, capsys):
    for index in range(10):
        kitti = "".join(f"{kind} 0 0 0 1 1 9 9 1 1 1 0 0 0 0\n" for kind in ("Cyclist", "Tram", "DontCare"))
        write_pair(tmp_path / "kitti", "kitti", kitti, str(index))
    for split in ("train", "val"):
        write_pair(tmp_path / split, "visdrone", "1,1,9,9,1,2,0,0\n1,1,9,9,1,9,0,0\n")

    def merged(seed):
        sources = [f"kitti:{tmp_path}/kitti", f"visdrone:{tmp_path}/train", "--val", f"visdrone:{tmp_path}/val"]
        run("merge", *sources, "--preset", "kitti-visdrone", "--seed", seed, "--out", tmp_path / "out")
        return [read("coco", tmp_path / f"out/{split}.json") for split in ("train", "val")]

    train, val = merged(0)
    assert (len(train.images), len(val.images)) == (9, 3)
    assert [box.name for image in val.images for box in image.boxes if not box.ignore] == [
        "person",
        "bicycle",
        "bicycle",
    ]
    assert sum(box.ignore for image in val.images for box in image.boxes) == 2 * 6
    assert "unused class Tram: 8" in capsys.readouterr().out
    assert merged(0)[1].images == val.images != merged(1)[1].images


def test_previews_show_the_boxes(tmp_path):
    write_pair(tmp_path, "voc", voc_xml([(10, 25, 70, 45)]))
    run("convert", "voc", tmp_path, "--out", tmp_path / "out.json", "--preview")
    pixels = read_rgb(next((tmp_path / "out.preview").iterdir()))
    assert pixels[1, 44, 40] > 100 > pixels[1, 35, 40]


def test_names_are_found_above_a_named_folder_and_must_agree(tmp_path):
    for split in ("train", "valid"):
        write_pair(tmp_path, "yolo", WRITERS["yolo"](BOXES), split, "{}/images/a.jpg", "{}/labels/a.{}")
    (tmp_path / "data.yaml").write_text("names: [cat, dog]")
    (tmp_path / "coco.yaml").write_text("names: [person]")
    named = dict(images=str(tmp_path / "valid/images"), labels=str(tmp_path / "valid/labels"), class_names=["dog"])
    assert (
        list(read("yolo", "", **named).categories)
        == list(read("yolo", tmp_path / "valid").categories)
        == ["cat", "dog"]
    )
    (tmp_path / "valid/labels/classes.txt").write_text("dog\ncat\n")
    assert read("yolo", tmp_path, split="val").images[0].boxes[0].name == "dog"
    with pytest.raises(mmdds.InputError, match="name the classes differently"):
        read("yolo", tmp_path)


def test_one_splits_images_never_get_anothers_labels(tmp_path):
    places = "data_object_image_2/{}/image_2/000000.png", "data_object_label_2/{}/label_2/000000.{}"
    for split in ("training", "testing"):
        write_pair(tmp_path, "kitti", WRITERS["kitti"](BOXES), split, *places)
    (tmp_path / places[1].format("testing", "txt")).unlink()
    assert len(read("kitti", tmp_path).images) == 1
    with pytest.raises(mmdds.InputError, match=r"no \.txt label files for"):
        read("kitti", tmp_path, images=str(tmp_path / "data_object_image_2/testing/image_2"))


def test_a_vocdevkit_split_lists_only_files_that_exist(tmp_path):
    for name in "abc":
        write_pair(tmp_path / "VOC2007", "voc", voc_xml(BOXES), name, "JPEGImages/{}.jpg", "Annotations/{}.{}")
    (listing := tmp_path / "VOC2007/ImageSets/Main/val.txt").parent.mkdir(parents=True)
    listing.write_text("a\r\nc.jpg\r\n")
    assert [image.path[-5:] for image in read("voc", tmp_path, split="val").images] == ["a.jpg", "c.jpg"]
    listing.write_text("a\nd\n")
    with pytest.raises(mmdds.InputError, match=r"val\.txt: lists d,"):
        read("voc", tmp_path / "VOC2007", split="val")


def test_a_merge_never_replaces_its_source(tmp_path):
    write_pair(tmp_path, "voc", voc_xml(BOXES))
    run("convert", "voc", tmp_path, "--out", tmp_path / "train.json")
    assert "train.json: is a source" in refusal("merge", tmp_path / "train.json", "--out", tmp_path)
