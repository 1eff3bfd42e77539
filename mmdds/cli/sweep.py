import os
import sys
from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_corruptions, add_dds_thresholds, add_labelled_images, add_model_options, config_from
from mmdds.corruptions import chosen_cells

GATE_FAILED = 1
_CONFIG_FLAGS = ("config", "cfg_options", "data_root", "classes", "thermal_window", "label_format")


def main(argv: Sequence[str]) -> int:
    parser = command_parser("sweep")
    parser.add_argument("config", help="a config file, or the name of a shipped one")
    parser.add_argument("--checkpoint", help="a path, a URL or hf://owner/name (default: the config's, if it has one)")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="for the results; a rerun continues from what is there"
    )
    parser.add_argument(
        "--images", metavar="DIR", help="clean images, or an export of `mmdds corrupt` (default: the config's test set)"
    )
    parser.add_argument("--thermal", metavar="DIR", help="the thermal mates of --images, for an RGB-thermal detector")
    add_labelled_images(parser)
    add_corruptions(parser)
    parser.add_argument(
        "--degraded",
        nargs="+",
        metavar="[NAME=]DIR",
        help="score these degraded or restored copies instead of corrupting",
    )
    parser.add_argument(
        "--lpips", nargs="?", const="alex", choices=["alex", "vgg"], help="also measure LPIPS (default: alex)"
    )
    parser.add_argument(
        "--lpips-weights", metavar="FILE", help="torchvision's weights for that network, if they cannot be downloaded"
    )
    parser.add_argument("--ddsrn", metavar="CHECKPOINT", help="also report the DDS that this DDSRN predicts")
    parser.add_argument("--restorer", metavar="CHECKPOINT", help="also score every cell after this restorer")
    parser.add_argument("--psnr", action="store_true", help="also measure PSNR")
    parser.add_argument("--ssim", action="store_true", help="also measure SSIM")
    add_dds_thresholds(parser)
    parser.add_argument("--resamples", type=int, default=200, help="bootstrap draws; 0 for no intervals (default: 200)")
    parser.add_argument("--fail-above", type=float, metavar="DDS", help="exit with status 1 if the mean DDS is higher")
    parser.add_argument("--name", help="the model's name in the report")
    parser.add_argument("--no-report", dest="report", action="store_false", help="write only the JSON and CSV files")
    add_model_options(parser)
    args = parser.parse_args(argv)
    options = {key: value for key, value in vars(args).items() if key not in _CONFIG_FLAGS}
    gate = options.pop("fail_above")
    if gate is not None and not 0 <= gate <= 1:
        parser.error("--fail-above takes a DDS from 0 to 1")
    folders = options["degraded"] or []
    if any("=" in folder and not os.path.exists(folder) for folder in folders):
        options["degraded"] = dict(
            f.split("=", 1) if "=" in f else (os.path.basename(os.path.abspath(f)), f) for f in folders
        )
    chosen_cells(args.corruptions, args.severities)  # refuses a mistyped name before the slow imports
    cfg = config_from(args)
    from mmdds.sweeps.run import sweep

    results = sweep(cfg, **options)
    dds = results["summary"]["mean_dds"]
    if os.environ.get("RANK", "0") == "0":
        _print_summary(results)
        print(os.path.join(options["out"], "report.html" if options["report"] else "results.json"))
    if gate is not None and dds > gate:
        print(f"mean DDS {dds:.4f} is above {gate}", file=sys.stderr)
        return GATE_FAILED
    return 0


def _print_summary(results: dict) -> None:
    def line(title: str, figures: dict) -> str:
        return (
            f"DDS {figures['mean_dds']:.3f}  "
            + (f"mAP {figures['mAP']:.3f}  " if figures["mAP"] is not None else "")
            + title
        )

    summary = results["summary"]
    print(line(f"clean, {results['images']} images", results["clean"]))
    for name, figures in summary["by_corruption"].items():
        print(line(name, figures))
    print(line(f"mean of {summary['cells']} cells" + " (partial)" * summary["partial"], summary))
    if "restored" in summary:
        print(line("mean after restoration", summary["restored"]))
    if summary["rPC"] is not None:
        print(f"mPC {summary['mPC']:.3f}, rPC {summary['rPC']:.1%}")
    for note, count in results["notes"].items():
        print(f"{note}: {count}")
    for reason in results["skipped"]:
        print(f"skipped {reason}")
