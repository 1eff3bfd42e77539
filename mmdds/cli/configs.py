import shutil
from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.config_files import CONFIG_ROOT, find_config, shipped_configs
from mmdds.errors import InputError


def main(argv: Sequence[str]) -> None:
    parser = command_parser("configs")
    parser.add_argument("name", nargs="?", help="print the path of this config")
    parser.add_argument("--copy", metavar="DIR", help="copy all the configs, with their bases, to a new folder")
    args = parser.parse_args(argv)
    if args.copy:
        if Path(args.copy).exists() and any(Path(args.copy).iterdir()):
            raise InputError(f"{args.copy}: is not empty, and its files might be overwritten")
        shutil.copytree(CONFIG_ROOT, args.copy, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
        print(f"copied {len(shipped_configs())} configs to {args.copy}")
    else:
        print(find_config(args.name) if args.name else "\n".join(shipped_configs()))
