"""Train a model with MMDetection's train.py."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mmdds.cli.stock_tools import run_tool

if TYPE_CHECKING:
    from mmengine.config import Config


def main(argv: Sequence[str]) -> None:
    run_tool("train", argv, _add_arguments, _edit_config)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--load-from", metavar="CHECKPOINT", help="fine-tune from this checkpoint")
    parser.add_argument("--use-amp", dest="amp", action="store_true", help="the same as --amp")


def _edit_config(cfg: "Config", args: argparse.Namespace) -> None:
    from mmengine.runner import find_latest_checkpoint

    from mmdds.corruptions import Cell
    from mmdds.engine.config_edits import add_component, nested_dicts
    from mmdds.errors import InputError

    start = args.load_from or (args.cfg_options or {}).get("load_from") or args.starting_weights
    if args.resume == "auto" and find_latest_checkpoint(cfg.work_dir) is None:
        # With nothing to resume yet, MMDetection would drop the starting weights too.
        cfg.resume, cfg.load_from = False, start
    elif not args.resume:
        cfg.load_from = start
    if cfg.load_from or cfg.resume:
        for node in nested_dicts(cfg.model):
            if (
                isinstance(node.get("init_cfg"), dict)
                and node["init_cfg"].get("type") == "Pretrained"
                and "depth" in node
            ):
                node["init_cfg"] = None  # a backbone's ImageNet weights would be downloaded only to be replaced
    if args.dds:
        if not cfg.get("val_dataloader"):
            raise InputError("--dds needs a config with a val_dataloader")
        add_component(cfg, "val_evaluator", dict(type="DDSMetric"))
        cfg.custom_hooks = [hook for hook in cfg.custom_hooks if hook["type"] != "DDSHook"]
        add_component(cfg, "custom_hooks", dict(type="DDSHook", **Cell.parse(args.dds)._asdict()))
