from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.files import write_csv
from mmdds.video.confidence import confidence_table, format_table


def main(argv: Sequence[str]) -> None:
    parser = command_parser("compute-confidence-drop")
    parser.add_argument("--json_dir", "--json-dir", required=True, metavar="DIR")
    parser.add_argument("--clear", required=True, metavar="NAME", help="the clear video's name, without its suffix")
    parser.add_argument("--label", action="append", default=[], metavar="NAME=CONDITION", help="may be repeated")
    parser.add_argument("--output_csv", "--output-csv", metavar="FILE")
    args = parser.parse_args(argv)
    if not all("=" in label for label in args.label):
        parser.error("--label takes NAME=CONDITION, such as video2=Fog")
    rows = confidence_table(args.json_dir, args.clear, dict(label.split("=", 1) for label in args.label))
    if args.output_csv:
        write_csv(args.output_csv, rows)
    print(format_table(rows))
