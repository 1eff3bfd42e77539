from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser


def main(argv: Sequence[str]) -> None:
    parser = command_parser("report")
    parser.add_argument(
        "sweeps",
        nargs="+",
        metavar="SWEEP",
        help="a sweep's folder or results.json; several are compared with the first",
    )
    parser.add_argument("--out", metavar="DIR", help="default: the last sweep's folder")
    args = parser.parse_args(argv)
    from mmdds.sweeps.report import write_report

    last = Path(args.sweeps[-1])
    print(write_report(args.sweeps, args.out or (last if last.is_dir() else last.parent)))
