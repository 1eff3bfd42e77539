"""Test a model with MMDetection's test.py."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mmdds.cli.stock_tools import run_tool

if TYPE_CHECKING:
    from mmengine.config import Config


def main(argv: Sequence[str]) -> None:
    run_tool("test", argv, _add_arguments, _edit_config)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkpoint", dest="checkpoint_flag", metavar="CHECKPOINT", help="the checkpoint, as a flag")
    parser.add_argument("--restorer", metavar="CHECKPOINT", help="put this restorer in front of the detector")
    parser.add_argument("--eval", choices=["bbox"], help="evaluate boxes, which is the default")


def _edit_config(cfg: "Config", args: argparse.Namespace) -> None:
    import torch

    from mmdds.corruptions import Cell
    from mmdds.engine.config_edits import add_component, insert_after_loading, remove_steps
    from mmdds.errors import InputError

    cfg.resume = False
    cfg.load_from = args.checkpoint_flag or args.checkpoint or (args.cfg_options or {}).get("load_from")
    cfg.load_from = cfg.load_from or cfg.get("default_checkpoint")
    if not cfg.load_from:
        raise InputError(f"{args.config} has no default checkpoint; give one")
    if args.restorer:
        insert_after_loading(cfg.test_dataloader, dict(type="Restore", checkpoint=args.restorer))
        if torch.cuda.is_available():  # forked workers cannot use the GPU
            cfg.test_dataloader.update(num_workers=0, persistent_workers=False)
    if args.dds:
        remove_steps(cfg.test_dataloader, ["ApplyCorruption"])
        step = dict(type="ApplyCorruption", **Cell.parse(args.dds)._asdict(), seed=args.seed or 0)
        insert_after_loading(cfg.test_dataloader, step)
        add_component(cfg, "test_evaluator", dict(type="DDSMetric"))
        add_component(cfg, "custom_hooks", dict(type="DDSHook"))
