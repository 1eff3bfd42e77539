"""Loading configs, and the edits that command-line flags stand for."""

import inspect
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.runner import Runner

from mmdds.config_files import find_config
from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike

DEGRADING_STEPS = ("ApplyCorruption", "Corrupt", "Restore")
_OPTIONAL_KEYS = (
    *("compile", "sync_bn", "find_unused_parameters", "model_wrapper_cfg", "runner_type", "default_checkpoint"),
    *("activation_checkpointing", "efficient_conv_bn_eval", "tta_model", "tta_pipeline", "custom_imports"),
)
_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


def load_config(config: PathLike | Config, options: dict | None = None) -> Config:
    if isinstance(config, Config):
        cfg = deepcopy(config)
    elif (path := find_config(config)).startswith("mmdet::"):
        cfg = get_config(path)
    elif Path(path).suffix not in (".py", ".json", ".yml", ".yaml"):
        raise InputError(f"{path}: not a config; a config is a .py file")
    else:
        try:
            cfg = Config.fromfile(path)
        except (SyntaxError, NameError, KeyError, TypeError, AttributeError, ImportError) as error:
            raise InputError(f"{path}: {type(error).__name__}: {error}") from error
    if "model" not in cfg:
        raise InputError(f"{config}: not an MMDetection config: it has no model")
    check_options(cfg, options)
    cfg.merge_from_dict(options or {})
    return cfg


def check_options(cfg: Config, options: dict | None) -> None:
    """MMEngine would take a mistyped top-level key for a new variable, and carry on without the setting."""
    known = sorted({*cfg, *inspect.signature(Runner.__init__).parameters, *_OPTIONAL_KEYS})
    for key in options or {}:
        check_choice("config key", key.partition(".")[0], known)


def nested_dicts(node: Any) -> Iterator[dict]:
    """Every dictionary in a config value, outermost first."""
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list | tuple):
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from nested_dicts(child)


def type_name(component: dict) -> str:
    kind = component.get("type", "")
    return getattr(kind, "__name__", str(kind)).rpartition(".")[2]


def as_list(value: Any) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def insert_after_loading(loader: dict, step: dict) -> None:
    """Put a step after the image loader of each of a data loader's pipelines."""
    pipelines = [node["pipeline"] for node in nested_dicts(loader) if node.get("pipeline")]
    places = [
        (pipeline, index)
        for pipeline in pipelines
        for index, existing in enumerate(pipeline)
        if type_name(existing).startswith("LoadImage")
    ]
    if not places:
        raise InputError(f"{type_name(step)} needs a pipeline that starts with LoadImageFromFile")
    for pipeline, index in places:
        # A restorer goes after any corruption that the pipeline has, and a corruption before any restorer.
        corrupting = [i for i, existing in enumerate(pipeline) if type_name(existing) in ("ApplyCorruption", "Corrupt")]
        pipeline.insert(max([index, *corrupting]) + 1, step)


def remove_steps(loader: dict, names: Sequence[str]) -> bool:
    """Take these steps out of a data loader's pipelines, and say whether there were any."""
    found = False
    for node in nested_dicts(loader):
        for key in ("pipeline", "transforms"):
            steps = node.get(key) or []
            kept = [step for step in steps if not (isinstance(step, dict) and type_name(step) in names)]
            if len(kept) < len(steps):
                node[key], found = kept, True
    return found


def add_component(cfg: Config, key: str, component: dict) -> None:
    """Append to a list such as `custom_hooks`, unless it has one of that type."""
    present = as_list(cfg.get(key))
    if type_name(component) not in map(type_name, present):
        cfg[key] = [*present, component]


def _set_data_root(cfg: Config, root: str) -> None:
    for key in (*_LOADERS, "val_evaluator", "test_evaluator"):
        for node in nested_dicts(cfg.get(key)):
            if "data_root" in node:
                node["data_root"] = root
            elif key not in _LOADERS and str(node.get("ann_file")).startswith(old := cfg.get("data_root") or "\0"):
                node["ann_file"] = str(Path(root, node["ann_file"].removeprefix(old).lstrip("/")))


def _set_classes(cfg: Config, classes: Sequence[str]) -> None:
    for node in nested_dicts([cfg.get(key) for key in _LOADERS]):
        if "data_root" in node:
            node["metainfo"] = dict(classes=tuple(classes))
            node.pop("class_map", None)
    for node in nested_dicts(cfg.model):
        if "num_classes" in node and type_name(node) != "RPNHead":
            node["num_classes"] = len(classes)


def _set_thermal_window(cfg: Config, window: Sequence[float]) -> None:
    for node in nested_dicts([cfg.get(key) for key in _LOADERS]):
        if type_name(node) == "LoadImagePairFromFile":
            node["thermal_window"] = tuple(window)


def apply_data_options(
    cfg: Config,
    data_root: str | None = None,
    classes: Sequence[str] | None = None,
    thermal_window: Sequence[float] | None = None,
    label_format: str | None = None,
) -> Config:
    """The edits behind the flags of these names."""
    for node in nested_dicts([cfg.get(key) for key in _LOADERS]):
        if label_format and "format" in node:
            node["format"] = label_format
    if data_root:
        _set_data_root(cfg, data_root)
    if classes:
        _set_classes(cfg, classes)
    if thermal_window:
        _set_thermal_window(cfg, thermal_window)
    return cfg
