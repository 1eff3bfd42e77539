from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.collector import collector_paused
from mmdds.datasets.formats import READERS, Source, read_labels, write_coco
from mmdds.datasets.summary import describe, write_previews
from mmdds.errors import InputError
from mmdds.files import writable_folder


@collector_paused()
def main(argv: Sequence[str]) -> None:
    parser = command_parser("convert")
    parser.add_argument(
        "format", choices=[name for name in READERS if name != "images"], help="VRes is x y h w; YOLO is x y w h"
    )
    parser.add_argument("root", metavar="DIR", help="searched for the format's usual layouts (for coco, the JSON file)")
    parser.add_argument("--out", required=True, metavar="FILE", help="the COCO JSON file to write")
    parser.add_argument("--images", metavar="DIR", help="where the images are")
    parser.add_argument("--labels", metavar="DIR", help="where the label files are")
    parser.add_argument("--split", help="only this split: a folder name, or a list in ImageSets/Main")
    parser.add_argument(
        "--classes",
        nargs="+",
        metavar="NAME",
        help="keep these classes, in this order; also names YOLO and VRes indices",
    )
    parser.add_argument(
        "--preview", nargs="?", const="", metavar="DIR", help="draw the boxes on a few images (default: beside FILE)"
    )
    parser.add_argument("--skip-unreadable", action="store_true", help="list missing and unreadable images and go on")
    parser.add_argument(
        "--ignore-declared-size",
        action="store_true",
        help="boxes are right for the images as they are, whatever size the labels declare",
    )
    args = parser.parse_args(argv)

    out = Path(args.out)
    if out.suffix.lower() != ".json" or out.resolve() == Path(args.labels or args.root).resolve():
        raise InputError(f"{out}: --out must be a .json file, and not the input")
    writable_folder(out.parent)
    source = Source(
        args.root,
        args.images,
        args.labels,
        args.split,
        class_names=args.classes,
        skip_unreadable=args.skip_unreadable,
        ignore_declared_size=args.ignore_declared_size,
    )
    labels = read_labels(args.format, source)
    if args.classes:
        labels = labels.with_classes(args.classes)
    image_root = write_coco(labels, out)
    print(*describe(labels), f"wrote {out}; its file names are relative to {image_root}", sep="\n")
    if args.preview is not None:
        print(f"drew {write_previews(labels, Path(args.preview or out.with_suffix('.preview')))}")
