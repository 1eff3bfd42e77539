from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_video_detector, predictor_from

_CONDITIONS = ["fog", "rain", "snow"]


def main(argv: Sequence[str]) -> None:
    parser = command_parser("weather")
    parser.add_argument("--input", required=True, metavar="VIDEO", help="a clip in clear weather")
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--conditions", nargs="+", choices=_CONDITIONS, default=_CONDITIONS)
    parser.add_argument("--severity", type=int, choices=range(1, 6), default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--boxes", metavar="CSV", help="true boxes as frame,x,y,w,h, for precision and recall")
    parser.add_argument("--one-based", action="store_true", help="their x and y count from 1, as in MATLAB")
    add_video_detector(parser)
    args = parser.parse_args(argv)
    from mmdds.video.confidence import format_table
    from mmdds.video.decoding import VideoReader
    from mmdds.video.true_boxes import read_true_boxes

    video = VideoReader(args.input, args.allow_truncated)
    boxes = read_true_boxes(args.boxes, args.one_based) if args.boxes else None
    predictor = predictor_from(args)
    from mmdds.video.weather_study import study_weather

    settings = args.conditions, args.severity, args.seed, args.conf, boxes
    print(format_table(study_weather(video, predictor, Path(args.out), *settings)))
    print(f"wrote the clips, tables and plot to {args.out}")
