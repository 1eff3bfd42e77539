"""The second pass that DDS needs."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from mmdet.registry import HOOKS
from mmengine.evaluator import Evaluator
from mmengine.hooks import Hook
from mmengine.runner import Runner, autocast

from mmdds.corruptions import Cell
from mmdds.engine.config_edits import DEGRADING_STEPS, as_list, insert_after_loading, remove_steps, type_name
from mmdds.errors import InputError
from mmdds.evaluation.dds_metric import DDSMetric


class _SecondPass:
    """A twin of a loop's data loader, with the corruption switched the other way. Both are batched alike."""

    def __init__(self, runner: Runner, mode: str, metrics: list[DDSMetric], step: dict | None) -> None:
        loader = deepcopy(runner.cfg[f"{mode}_dataloader"])
        self.metrics, self.is_clean = metrics, remove_steps(loader, DEGRADING_STEPS)
        if not self.is_clean:
            if step is None:
                raise InputError(f"DDSHook needs a corruption and severity, or ApplyCorruption in the {mode} pipeline")
            insert_after_loading(loader, step)
        self.prefix = "clean" if self.is_clean else "degraded"
        self.loader = runner.build_dataloader(loader, seed=runner.seed)
        others = [
            deepcopy(m) for m in as_list(runner.cfg[f"{mode}_evaluator"]) if type_name(m) not in ("DDSMetric", "")
        ]
        for metric in others:
            if metric.get("outfile_prefix"):
                metric["outfile_prefix"] += f".{self.prefix}"
        self.evaluator = Evaluator(others)
        self.evaluator.dataset_meta = self.loader.dataset.metainfo
        self.batches: Iterator = iter(())

    def run(self, runner: Runner, mode: str, outputs: Sequence[Any]) -> None:
        batch = next(self.batches)
        with autocast(enabled=getattr(runner, f"{mode}_loop").fp16):
            twins = getattr(runner.model, f"{mode}_step")(batch)
        if [twin.get("img_path") for twin in twins] != [output.get("img_path") for output in outputs]:
            raise InputError(f"DDSHook needs a {mode} sampler that does not shuffle")
        self.evaluator.process(twins, batch)
        for metric in self.metrics:
            metric.add_pairs(*((twins, outputs) if self.is_clean else (outputs, twins)))


@HOOKS.register_module()
class DDSHook(Hook):
    """Runs the detector a second time on each batch, and gives `DDSMetric` both sets of detections.

    If the pipeline has `ApplyCorruption`, the second pass is the clean one, and its other metrics are reported under
    `clean/`. Otherwise it applies `corruption` at `severity`, and they are reported under `degraded/`.
    """

    priority = "HIGHEST"  # its metrics must be in place before they are logged

    def __init__(self, corruption: str | None = None, severity: int = 3, seed: int = 0) -> None:
        self.step = None
        if corruption is not None:
            Cell(corruption, severity).checked()
            self.step = dict(type="ApplyCorruption", corruption=corruption, severity=severity, seed=seed)
        self.passes: dict[str, _SecondPass] = {}

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        if mode == "train":
            return
        if mode not in self.passes:
            evaluator = getattr(runner, f"{mode}_loop").evaluator
            metrics = [
                metric for metric in evaluator.metrics if isinstance(metric, DDSMetric) and metric.stored is None
            ]
            if not metrics:
                return
            self.passes[mode] = _SecondPass(runner, mode, metrics, self.step)
        self.passes[mode].batches = iter(self.passes[mode].loader)

    def _after_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None, mode: str = "train"
    ) -> None:
        if mode in self.passes:
            self.passes[mode].run(runner, mode, outputs)

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._report("val", metrics)

    def after_test_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._report("test", metrics)

    def _report(self, mode: str, metrics: dict | None) -> None:
        if mode in self.passes and metrics is not None:
            second = self.passes[mode]
            scores = second.evaluator.evaluate(len(second.loader.dataset))
            metrics.update({f"{second.prefix}/{name}": value for name, value in scores.items()})
