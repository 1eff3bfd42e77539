import json
from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_config_options, config_from
from mmdds.files import writable_folder


def main(argv: Sequence[str]) -> None:
    parser = command_parser("export")
    parser.add_argument("config")
    parser.add_argument("checkpoint", nargs="?", help="default: the config's, if it has one")
    parser.add_argument("--checkpoint", dest="checkpoint_flag", metavar="CHECKPOINT", help="the checkpoint, as a flag")
    parser.add_argument("--out", required=True, metavar="FILE")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="default: the test pipeline's")
    add_config_options(parser)
    args = parser.parse_args(argv)
    if not args.out.endswith(".onnx"):
        parser.error("--out must end in .onnx")
    writable_folder(Path(args.out).parent)
    cfg = config_from(args)
    from mmdds.engine.onnx_export import export_onnx

    contract = export_onnx(cfg, args.checkpoint_flag or args.checkpoint, args.out, args.size)
    print(json.dumps({key: value for key, value in contract.items() if key != "classes"}, indent=1))
    print(f"wrote {args.out}, which onnxruntime runs like PyTorch at batch 1 and 3")
