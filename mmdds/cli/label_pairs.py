import os
from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_config_options, config_from


def main(argv: Sequence[str]) -> None:
    parser = command_parser("label-pairs")
    parser.add_argument("config", help="a DDSRN config whose data sets name a label_file")
    parser.add_argument("-j", "--workers", type=int, default=min((os.cpu_count() or 1) - 1, 16))
    parser.add_argument("--device")
    add_config_options(parser)
    args = parser.parse_args(argv)
    cfg = config_from(args)
    from mmdds.engine.labelling import write_label_files
    from mmdds.ops.transfer import pick_device

    print("finished", *write_label_files(cfg, pick_device(args.device), args.workers))
