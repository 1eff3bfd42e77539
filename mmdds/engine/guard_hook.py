"""Stopping runs that would otherwise give wrong results quietly."""

import math
from typing import Any

from mmdet.datasets import CocoDataset
from mmdet.models.dense_heads import RPNHead
from mmdet.registry import HOOKS
from mmengine.fileio import load
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from mmdds.datasets.detection import DetectionDataset
from mmdds.errors import InputError, first_few
from mmdds.safe_load import describe_misfit
from mmdds.weights.fit import load_strictly, weights_of

_OVERFLOWS_ALLOWED = 10


def bare_model(runner: Runner) -> nn.Module:
    model = runner.model
    while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
        model = model.module
    return model


def _check_class_order(checkpoint: dict, dataset: Any, source: str) -> None:
    trained = list(checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes") or [])
    if isinstance(dataset, DetectionDataset):
        for index, name in enumerate(dataset.metainfo["classes"]):
            if name in trained and trained.index(name) != index:
                raise InputError(
                    f"{source} has the class {name!r} at index {trained.index(name)}, but the data set at {index}; "
                    f"name them in the checkpoint's order: {first_few(trained, 8)}"
                )


def _coco_label_names(dataset: Any) -> tuple[str, ...]:
    """CocoDataset numbers its classes in the file's order, yet a checkpoint would list them in the config's."""
    while hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    if type(dataset) is not CocoDataset or dataset.metainfo["classes"] == CocoDataset.METAINFO["classes"]:
        return ()
    classes = dataset.metainfo["classes"]
    names = [one["name"] for one in load(dataset.ann_file, backend_args=dataset.backend_args)["categories"]]
    return tuple(sorted(classes, key=lambda name: names.index(name) if name in names else len(names)))


@HOOKS.register_module()
class GuardHook(Hook):
    """Refuses a checkpoint that does not fit, a class count that is not the data's, and a non-finite loss.

    Only fine-tuning (`load_from` when training) may load a part of a checkpoint, and it says what it left out.
    """

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self.non_finite_steps = 0
        self.label_names: tuple[str, ...] = ()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        model, source = bare_model(runner), runner._load_from or "the checkpoint"
        checkpoint["state_dict"] = weights_of(checkpoint, source)  # EMAHook expects this key
        training = not isinstance(runner._train_loop, dict | None)
        if runner._resume or not training:
            if runner._resume and "message_hub" not in checkpoint:
                raise InputError(f"{source}: holds only weights, so there is no run to resume; use it as load_from")
            load_strictly(model, checkpoint, source)
            if training or not isinstance(runner._test_loop, dict | None):
                loader = runner.train_dataloader if training else runner.test_dataloader
                _check_class_order(checkpoint, loader.dataset, source)
            return
        expected, found = model.state_dict(), checkpoint["state_dict"]
        if misfit := describe_misfit(expected, found):
            fitting = sum(
                value.numel() for key, value in expected.items() if key in found and found[key].shape == value.shape
            )
            if fitting < 0.1 * sum(value.numel() for value in expected.values()):
                raise InputError(f"{source} does not fit the model: {misfit}")
            runner.logger.warning(f"Fine-tuning from a part of {source}: {misfit}")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if self.label_names and "dataset_meta" in checkpoint["meta"]:
            checkpoint["meta"]["dataset_meta"]["classes"] = self.label_names

    def before_train(self, runner: Runner) -> None:
        self.label_names = _coco_label_names(runner.train_dataloader.dataset)
        if len(runner.train_dataloader) == 0:
            raise InputError("the training set has fewer images than one batch; lower train_dataloader.batch_size")
        self._check_classes(runner, runner.train_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        if isinstance(runner.test_dataloader.dataset, DetectionDataset):
            self._check_classes(runner, runner.test_dataloader.dataset)

    def _check_classes(self, runner: Runner, dataset: Any) -> None:
        model, classes = bare_model(runner), getattr(dataset, "metainfo", {}).get("classes")
        if not classes or hasattr(model, "language_model"):
            return
        for name, module in model.named_modules():
            is_box_head = name.rstrip(".0123456789").endswith("bbox_head") and not isinstance(module, RPNHead)
            if is_box_head and getattr(module, "num_classes", len(classes)) != len(classes):
                raise InputError(
                    f"model.{name}.num_classes is {module.num_classes}, but the data set has {len(classes)} "
                    f"({first_few(classes)}); --classes sets both"
                )

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.non_finite_steps = 0 if math.isfinite(outputs["loss"].item()) else self.non_finite_steps + 1
        # A loss scaler skips the step after a float16 overflow, so a few of those do no harm.
        if self.non_finite_steps > (_OVERFLOWS_ALLOWED if hasattr(runner.optim_wrapper, "loss_scaler") else 0):
            terms = [name for name, value in outputs.items() if name != "loss" and not math.isfinite(value.item())]
            raise InputError(
                f"non-finite loss at iteration {runner.iter + 1} ({first_few(terms)}): "
                "training diverged, or a box is NaN; try a lower learning rate"
            )
