from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_dds_thresholds
from mmdds.collector import preload
from mmdds.files import write_json


def main(argv: Sequence[str]) -> None:
    parser = command_parser("score")
    parser.add_argument("reference", help="detections on the clean images")
    parser.add_argument("degraded", help="detections on the degraded images")
    parser.add_argument("--ann", help="COCO annotations, so that images without detections in either file count too")
    parser.add_argument("--out", help="write the figures, with each image's DDS, to this JSON file")
    add_dds_thresholds(parser)
    args = parser.parse_args(argv)
    if args.out and Path(args.out).resolve() in [
        Path(name).resolve() for name in (args.reference, args.degraded, args.ann) if name
    ]:
        parser.error("--out would replace an input")
    preload("torch")
    from mmdds.evaluation.result_files import score_files

    thresholds = args.score_threshold, args.degraded_threshold, args.iou_threshold
    result = score_files(args.reference, args.degraded, args.ann, *thresholds)
    if args.out:
        write_json(args.out, result, indent=1)
    print(f"DDS {result['mean_dds']:.4f} over {result['images']} images")
    for name, value in result["parts"].items():
        print(f"  {name:13}{value:.4f}")
