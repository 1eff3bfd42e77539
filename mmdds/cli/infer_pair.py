import json
from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_model_options, predictor_from
from mmdds.errors import InputError


def main(argv: Sequence[str]) -> None:
    parser = command_parser("infer-pair")
    for name in ("config", "checkpoint", "visible", "thermal"):
        parser.add_argument(name)
    parser.add_argument("--out", metavar="PICTURE", help="draw both images, side by side, with the boxes")
    parser.add_argument("--conf", type=float, default=0.3, help="keep detections above this score (default: 0.3)")
    add_model_options(parser)
    args = parser.parse_args(argv)
    if args.out and Path(args.out).resolve() in (Path(args.visible).resolve(), Path(args.thermal).resolve()):
        raise InputError(f"{args.out}: the output would replace an input")
    predictor = predictor_from(args)
    from mmdds.datasets.pairs import read_pair
    from mmdds.drawing import as_picture, draw_detections, save_picture, side_by_side
    from mmdds.ops.channels import from_bgr
    from mmdds.video.records import confident, detection_entries

    pair = from_bgr(read_pair(args.visible, args.thermal, predictor.thermal_window))
    found = confident(predictor(pair)[0].cpu().numpy(), args.conf)
    if args.out:
        views = [draw_detections(as_picture(image.numpy()), found, predictor.classes) for image in pair[0].chunk(2)]
        save_picture(side_by_side(views), Path(args.out))
    print(json.dumps(detection_entries(found, predictor.classes)))
