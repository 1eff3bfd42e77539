import os
from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_corruptions, add_labelled_images
from mmdds.collector import preload
from mmdds.corruptions import chosen_cells


def main(argv: Sequence[str]) -> None:
    parser = command_parser("corrupt")
    parser.add_argument("--images", required=True, metavar="DIR", help="the clean images")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder, or an earlier export to continue")
    add_labelled_images(parser)
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="for YOLO or VRes labels without a names file")
    add_corruptions(parser)
    parser.add_argument(
        "--layout",
        choices=["subdirs", "filename"],
        default="subdirs",
        help="<corruption>/<severity>/<name> (default), or <stem>_<corruption>_<severity>",
    )
    parser.add_argument(
        "--crop", action="store_true", help="first cut out the DDS paper's centre window, and adapt the labels"
    )
    parser.add_argument(
        "--suffix", choices=["png", "jpg"], default="png", help="jpg is smaller, but changes the scores"
    )
    parser.add_argument("-j", "--workers", type=int, default=min(os.cpu_count() or 1, 16))
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    args = parser.parse_args(argv)
    cells = chosen_cells(args.corruptions, args.severities)
    preload("mmdds.sweeps.export")
    from mmdds.ops.transfer import pick_device
    from mmdds.sweeps.export import Export
    from mmdds.sweeps.inputs import prepare, read_inputs

    inputs = read_inputs(args.images, args.ann, args.format, args.skip_unreadable, args.classes)
    names = list(inputs.labels.categories)
    if args.format in ("yolo", "vres") and not args.classes and names == list(map(str, range(len(names)))):
        parser.error("these labels have no names file; name their classes with --classes")
    prepare(inputs, None, args.limit, args.skip_unreadable, check_sizes=True)
    export = Export(inputs, Path(args.out), cells, args.layout, args.crop, args.seed, args.suffix, args.skip_unreadable)
    for reason in export.run(pick_device(args.device), args.workers):
        print(f"skipped {reason}")
    print(f"exported {len(cells)} cells to {args.out}")
