"""Running MMDetection's own train.py and test.py, with the plugin loaded and a few more flags."""

import argparse
import importlib.util
import os
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from mmdds.cli.arguments import add_data_options
from mmdds.collector import preload
from mmdds.errors import InputError, first_few

if TYPE_CHECKING:
    from mmengine.config import Config


def run_tool(
    name: str,
    argv: Sequence[str],
    add_arguments: Callable[[argparse.ArgumentParser], None],
    edit_config: Callable[["Config", argparse.Namespace], None],
) -> None:
    """Run `mmdet/.mim/tools/<name>.py`. The tool is unchanged; only its parser and runner are wrapped."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--device")
    _select_device(early.parse_known_args(argv)[0].device)
    preload("mmdds.plugin")
    import mmdet

    from mmdds.engine.config_edits import check_options, load_config

    args = argparse.Namespace()

    class Parser(argparse.ArgumentParser):
        def add_argument(self, *flags: Any, **options: Any) -> argparse.Action:
            if not flags[0].startswith("-"):  # the positional arguments can also be given as flags
                options["nargs"] = "?"
            return super().add_argument(*flags, **options)

        def parse_args(self) -> argparse.Namespace:  # type: ignore[override]
            self.prog = f"mmdds {name}"
            _add_shared_arguments(self)
            add_arguments(self)
            self.parse_intermixed_args(argv, args)
            if args.config_flag and args.config and "checkpoint" in args and not args.checkpoint:
                args.checkpoint = args.config
            args.config = args.config_flag or args.config or self.error("a config is required")
            if args.launcher == "none" and int(os.environ.get("WORLD_SIZE", 1)) > 1:
                args.launcher = "pytorch"
            return args

    def build_runner(cfg: "Config") -> Any:
        from mmdet.registry import RUNNERS
        from mmengine.runner import Runner

        _apply_shared_arguments(cfg, args)
        edit_config(cfg, args)
        return RUNNERS.build(cfg) if "runner_type" in cfg else Runner.from_cfg(cfg)

    def read_config(path: str) -> "Config":
        cfg = load_config(path)
        check_options(cfg, args.cfg_options)
        args.starting_weights = cfg.get("load_from")  # the tools overwrite it
        return cfg

    spec = importlib.util.spec_from_file_location(name, Path(mmdet.__file__).parent / ".mim" / "tools" / f"{name}.py")
    assert spec and spec.loader
    tool = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tool)
    vars(tool).update(
        argparse=SimpleNamespace(ArgumentParser=Parser),
        Config=SimpleNamespace(fromfile=read_config),
        Runner=SimpleNamespace(from_cfg=build_runner),
        RUNNERS=SimpleNamespace(build=build_runner),
    )
    try:
        tool.main()
    except ValueError as error:
        _explain_empty_dataset(error)
        raise


def _explain_empty_dataset(error: ValueError) -> None:
    """A stock data set that has filtered out every image fails with "need at least one array to concatenate"."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "_serialize_data" and not (dataset := frame.f_locals["self"]).data_list:
            classes = first_few(dataset.metainfo.get("classes", ()))
            raise InputError(
                f"{dataset.ann_file}: no image is left to use. Training needs images of filter_cfg's size that have "
                f"objects of the config's classes ({classes}), which --classes sets"
            ) from error


def _select_device(device: str | None) -> None:
    """MMEngine takes the first GPU that it sees, and looks as it is imported."""
    if device in (None, "cuda"):
        return
    kind, _, index = str(device).partition(":")
    if device != "cpu" and (kind != "cuda" or not index.isdecimal()):
        raise InputError(f"--device must be cpu, cuda or cuda:N, not {device!r}")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = "".join(visible.split(",")[int(index) :][:1]) if visible and index else index


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", dest="config_flag", metavar="CONFIG", help="the config, as a flag")
    parser.add_argument("--seed", type=int, help="the random seed")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add_data_options(parser)
    parser.add_argument("--dds", metavar="NAME:SEVERITY", help="also measure DDS under this corruption, such as fog:3")


def _apply_shared_arguments(cfg: "Config", args: argparse.Namespace) -> None:
    import torch

    from mmdds.engine import config_edits
    from mmdds.files import writable_folder
    from mmdds.stack import cpu_only

    if (args.device or "").startswith("cuda") and not torch.cuda.is_available():
        raise InputError(f"--device {args.device}: there is no such GPU")
    writable_folder(cfg.work_dir)
    if args.seed is not None:
        cfg.randomness = dict(cfg.get("randomness", {}), seed=args.seed)
    config_edits.apply_data_options(cfg, args.data_root, args.classes, args.thermal_window, args.label_format)
    config_edits.add_component(cfg, "custom_hooks", dict(type="GuardHook"))
    cpu_only.adapt(cfg)
