from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.datasets.formats import write_coco
from mmdds.datasets.merging import PRESETS, merge, read_source, split_sources
from mmdds.datasets.summary import describe
from mmdds.errors import InputError
from mmdds.files import writable_folder


def main(argv: Sequence[str]) -> None:
    parser = command_parser("merge")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="FORMAT:DIR or a COCO JSON file, for training; split if it has no counterpart in --val",
    )
    parser.add_argument(
        "--val",
        nargs="+",
        default=[],
        metavar="SOURCE",
        help="validation sets; each is the counterpart of the sources of its format",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="for train.json and val.json")
    parser.add_argument("--map", nargs="+", default=[], metavar="OLD=NEW", help="rename classes")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="keep these classes, in this order (default: all)")
    parser.add_argument("--preset", choices=PRESETS, help="a ready class map")
    parser.add_argument("--val-fraction", type=float, default=0.2, help="of each source that is split (default: 0.2)")
    parser.add_argument("--seed", type=int, default=0, help="of that split")
    args = parser.parse_args(argv)
    if not all("=" in pair for pair in args.map):
        parser.error("--map takes OLD=NEW")
    classes, class_map = PRESETS.get(args.preset, (None, {}))
    folder = writable_folder(args.out)
    train, val = ([read_source(text) for text in texts] for texts in (args.sources, args.val))
    renames = dict(pair.split("=", 1) for pair in args.map)
    if unknown := renames.keys() - {name for source in train + val for name in source.labels.categories}:
        raise InputError(f"--map: no source has a class {min(unknown)!r}")
    splits = merge(
        split_sources(train, val, args.val_fraction, args.seed), args.classes or classes, class_map | renames
    )
    sources = {Path(part.path).resolve() for part in train + val}
    for path in (folder / "train.json", folder / "val.json"):
        if path.resolve() in sources or (path.exists() and path.stem not in splits):
            raise InputError(f"{path}: is a source, or is left from another merge; choose another --out")
    for name, labels in splits.items():
        image_root = write_coco(labels, folder / f"{name}.json")
        print(*describe(labels), f"wrote {folder / name}.json; its file names are relative to {image_root}\n", sep="\n")
