from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_video_detector, predictor_from
from mmdds.files import writable_folder


def main(argv: Sequence[str]) -> None:
    parser = command_parser("infer-video")
    parser.add_argument("--input", required=True, metavar="VIDEO")
    parser.add_argument("--output", required=True, metavar="MP4")
    parser.add_argument("--json", metavar="FILE", help="also record the detections")
    parser.add_argument("--top1_only", "--top1-only", action="store_true", help="keep each frame's best detection")
    add_video_detector(parser)
    args = parser.parse_args(argv)
    if Path(args.output).suffix.lower() != ".mp4" or not (args.json or ".json").lower().endswith(".json"):
        parser.error("--output must end in .mp4, and --json in .json")
    from mmdds.video.decoding import VideoReader

    video = VideoReader(args.input, args.allow_truncated)
    writable_folder(Path(args.output).parent)
    predictor = predictor_from(args)
    from mmdds.video.detection import detect_video

    detect_video(video, predictor, args.conf, args.top1_only, args.output, args.json)
    print(f"wrote {args.output}" + " (the input is cut off)" * video.truncated)
