"""The `mmdds` command. Each subcommand is a module with `main(argv)`, imported only when it is run."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from mmdds import __version__
from mmdds.errors import InputError

COMMANDS = {
    "train": "train a model, with MMDetection's train.py",
    "test": "test a model, with MMDetection's test.py; --dds fog:3 adds DDS",
    "sweep": "measure what every corruption costs a detector, and write a report",
    "report": "redraw the report of a finished sweep, or compare several",
    "corrupt": "export a corrupted copy of a data set, such as COCO-C",
    "convert": "turn VOC, YOLO, VRes, KITTI or VisDrone labels into COCO JSON",
    "merge": "join data sets under a class map, without copying images",
    "score": "DDS between two COCO result files",
    "infer-video": "draw a detector's boxes on a video",
    "infer-videos-to-json": "record the detections in every frame of a folder of videos",
    "compute-confidence-drop": "detection rate, mean confidence and its drop, from those records",
    "weather": "put fog, rain and snow on a clear clip, and measure what they cost",
    "infer-pair": "detect in one RGB-thermal pair, and draw the boxes",
    "relevance": "draw TDS's relevance map, and score how well it and each band find objects",
    "check-tds": "TDS's pre-flight checks",
    "label-pairs": "run DDSRN's teacher once, and store its labels",
    "predict-dds": "DDSRN's estimate of DDS for two images or folders, with no detector",
    "export": "write RT-DETR or VRes as ONNX",
    "configs": "list or copy the shipped configs",
}
BAD_INPUT, INTERRUPTED = 2, 130
# How mmcv reports an unreadable image, and MMEngine a mistyped setting or type. Other errors of these kinds are bugs.
_LIBRARY_MESSAGES: dict[type[Exception], str] = {
    AssertionError: "failed to load image",
    TypeError: "__init__() got an unexpected keyword argument",
    KeyError: "is not in the",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(
        prog="mmdds",
        usage="mmdds COMMAND [options]",
        description="Object detection in bad conditions.",
        epilog="commands:\n" + "\n".join(f"  {name:25}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see `mmdds COMMAND --help`")
    parser.add_argument("--version", action="version", version=f"mmdds {__version__}")
    command = parser.parse_args(argv[:1] or ["--help"]).command
    try:
        return import_module(f"mmdds.cli.{command.replace('-', '_')}").main(argv[1:]) or 0
    except Exception as error:
        is_bad_input = isinstance(error, InputError | OSError) or _LIBRARY_MESSAGES.get(type(error), "\0") in str(error)
        if os.environ.get("MMDDS_TRACEBACK") or not is_bad_input:
            raise
        print(f"mmdds {command}: error: {_short_message(error)}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def command_parser(name: str) -> argparse.ArgumentParser:
    summary = COMMANDS[name]
    return argparse.ArgumentParser(prog=f"mmdds {name}", description=summary[0].upper() + summary[1:])


def _short_message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    # An error from a data loader's worker arrives with the worker's traceback in its text.
    return (
        str(error).strip().splitlines()[-1].partition(": ")[2]
        if "Traceback" in str(error)
        else str(error).partition(" Please check")[0]
    )
