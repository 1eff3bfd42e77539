from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_config_options, config_from
from mmdds.files import writable_folder, write_json


def main(argv: Sequence[str]) -> None:
    parser = command_parser("relevance")
    parser.add_argument("config")
    parser.add_argument("checkpoint")
    parser.add_argument("--out", required=True, metavar="DIR", help="for the pictures and auc.json")
    parser.add_argument("--pictures", type=int, default=16, help="how many pairs to draw (default: 16)")
    parser.add_argument("--device")
    add_config_options(parser)
    args = parser.parse_args(argv)
    out, cfg = writable_folder(args.out), config_from(args)
    from mmdds.engine.relevance import study_relevance
    from mmdds.ops.transfer import pick_device

    areas = study_relevance(cfg, args.checkpoint, out, args.pictures, pick_device(args.device))
    write_json(out / "auc.json", dict(format_version=1, auc=areas), indent=1)
    print("object against background, AUC:", *(f"{name} {area:.3f}" for name, area in areas.items()), sep="\n  ")
