"""Arguments that several subcommands share."""

import argparse
from typing import TYPE_CHECKING, Any

from mmdds.collector import preload
from mmdds.config_files import find_config

if TYPE_CHECKING:
    from mmengine.config import Config

    from mmdds.engine.inference import Predictor


def add_dds_thresholds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--score-threshold", type=float, default=0.25, help="DDS ignores lower scores (default: 0.25)")
    parser.add_argument("--degraded-threshold", type=float, help="another threshold for the degraded side")
    parser.add_argument("--iou-threshold", type=float, default=0.05, help="the least IoU of a match (default: 0.05)")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "float32", "float16"],
        help="default: float16 on a GPU for DETR and mmdds's detectors",
    )
    parser.add_argument("--batch-size", type=int, help="default: by image size and device")
    add_config_options(parser)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", metavar="DIR", help="replace the data_root of every data set in the config")
    parser.add_argument("--label-format", metavar="FORMAT", help="replace the label format of every data set")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="class names; also sets the model's num_classes")
    parser.add_argument(
        "--thermal-window", type=float, nargs=2, metavar=("LOW", "HIGH"), help="for 16-bit thermal images"
    )


def config_from(args: argparse.Namespace) -> "Config":
    """The config that `args.config` names, with the flags of `add_config_options` applied."""
    path = find_config(args.config)  # a mistyped name should not wait for the imports
    preload("mmdds.plugin")
    from mmdds.engine.config_edits import apply_data_options, load_config

    return apply_data_options(
        load_config(path, args.cfg_options), args.data_root, args.classes, args.thermal_window, args.label_format
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        metavar="KEY=VALUE",
        action=_ConfigOptions,
        help="override config settings, as in tools/test.py",
    )


class _ConfigOptions(argparse.Action):
    """MMEngine's action, imported only if the flag is used."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, flag: Any = None
    ) -> None:
        from mmengine.config import DictAction

        if malformed := [value for value in values if "=" not in value]:
            parser.error(f"--cfg-options takes KEY=VALUE, not {malformed[0]!r}")
        DictAction(self.option_strings, self.dest)(parser, namespace, values, flag)


def add_labelled_images(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ann", help="labels: a COCO JSON file, or a folder of VOC XML")
    parser.add_argument(
        "--format",
        help="yolo, vres, kitti, visdrone or voc; without --ann, the image folder is searched for that layout",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="use only the first N images")
    parser.add_argument(
        "--skip-unreadable", action="store_true", help="list unreadable images and go on, instead of stopping"
    )


def add_corruptions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--corruptions",
        nargs="+",
        metavar="NAME",
        help="names, or the groups standard (default), all, noise, blur, weather, digital, held_out, extra",
    )
    parser.add_argument("--severities", nargs="+", type=int, metavar="N", help="default: 1 2 3 4 5")
    parser.add_argument("--seed", type=int, default=0)


def add_video_detector(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", required=True, help="a config file, or the name of a shipped one")
    parser.add_argument("-r", "--checkpoint", "--resume", help="a path, a URL or hf://owner/name")
    parser.add_argument("--conf", type=_share, default=0.5, help="keep detections above this score (default: 0.5)")
    parser.add_argument("--allow-truncated", action="store_true", help="use the readable part of a cut-off video")
    add_model_options(parser)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def predictor_from(args: argparse.Namespace) -> "Predictor":
    cfg = config_from(args)
    from mmdds.engine.inference import build_predictor

    return build_predictor(cfg, args.checkpoint, args.device, args.precision, args.batch_size)
