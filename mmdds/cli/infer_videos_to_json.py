from collections.abc import Sequence
from pathlib import Path

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_video_detector, predictor_from
from mmdds.errors import InputError
from mmdds.files import writable_folder


def main(argv: Sequence[str]) -> None:
    parser = command_parser("infer-videos-to-json")
    parser.add_argument("--input_dir", "--input-dir", required=True, metavar="DIR")
    parser.add_argument(
        "--output_dir", "--output-dir", required=True, metavar="DIR", help="for one <name>.json a video"
    )
    parser.add_argument("--top1_only", "--top1-only", action="store_true", help="keep each frame's best detection")
    add_video_detector(parser)
    args = parser.parse_args(argv)
    from mmdds.video.decoding import VIDEO_SUFFIXES, VideoReader

    videos: dict[str, VideoReader] = {}
    for path in sorted(Path(args.input_dir).iterdir()):
        if path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith("."):
            if path.stem in videos:
                raise InputError(f"{videos[path.stem].path} and {path} would both be recorded as {path.stem}.json")
            videos[path.stem] = VideoReader(path, args.allow_truncated)
    if not videos:
        raise InputError(f"{args.input_dir}: holds no videos")
    folder, predictor = writable_folder(args.output_dir), predictor_from(args)
    from mmdds.video.detection import detect_video

    for name, video in videos.items():
        detect_video(video, predictor, args.conf, args.top1_only, record=folder / f"{name}.json")
        print(f"wrote {folder / name}.json" + " (the video is cut off)" * video.truncated)
