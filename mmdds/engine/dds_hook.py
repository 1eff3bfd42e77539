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


class _Twin:
    """A copy of a loop's data loader with other degrading steps, batched alike, and its own copy of the metrics."""

    def __init__(self, runner: Runner, mode: str, loader: dict, prefix: str, with_dds: bool = False) -> None:
        self.mode, self.loader = mode, runner.build_dataloader(loader, seed=runner.seed)
        left_out = ("",) if with_dds else ("DDSMetric", "")  # a nameless entry is a whole evaluator
        metrics = [deepcopy(m) for m in as_list(runner.cfg[f"{mode}_evaluator"]) if type_name(m) not in left_out]
        for metric in metrics:
            if metric.get("outfile_prefix"):
                metric["outfile_prefix"] += f".{prefix}"
        self.evaluator = Evaluator(metrics)
        self.evaluator.dataset_meta = self.loader.dataset.metainfo
        self.batches: Iterator = iter(())

    def run(self, runner: Runner, outputs: Sequence[Any]) -> Sequence[Any]:
        batch = next(self.batches)
        with autocast(enabled=getattr(runner, f"{self.mode}_loop").fp16):
            twins = getattr(runner.model, f"{self.mode}_step")(batch)
        if [twin.get("img_path") for twin in twins] != [output.get("img_path") for output in outputs]:
            raise InputError(f"DDSHook needs a {self.mode} sampler that does not shuffle")
        self.evaluator.process(twins, batch)
        return twins


def _waiting_metrics(evaluator: Evaluator) -> list[DDSMetric]:
    return [metric for metric in evaluator.metrics if isinstance(metric, DDSMetric) and metric.stored is None]


@HOOKS.register_module()
class DDSHook(Hook):
    """Runs the detector a second time on each batch, and gives `DDSMetric` both sets of detections.

    If the pipeline has `ApplyCorruption`, the second pass is the clean one, and its other metrics are reported under
    `clean/`. Otherwise it applies `corruption` at `severity`, and they are reported under `degraded/`. With `Restore`
    in the pipeline there are both, so that the restored figures stand beside those without the restorer.
    """

    priority = "HIGHEST"  # its metrics must be in place before they are logged

    def __init__(self, corruption: str | None = None, severity: int = 3, seed: int = 0) -> None:
        self.step = None
        if corruption is not None:
            Cell(corruption, severity).checked()
            self.step = dict(type="ApplyCorruption", corruption=corruption, severity=severity, seed=seed)
        self.twins: dict[str, dict[str, _Twin]] = {}

    def _build_twins(self, runner: Runner, mode: str) -> dict[str, _Twin]:
        clean, degraded = (deepcopy(runner.cfg[f"{mode}_dataloader"]) for _ in range(2))
        if not remove_steps(clean, DEGRADING_STEPS):
            if self.step is None:
                raise InputError(f"DDSHook needs a corruption and severity, or ApplyCorruption in the {mode} pipeline")
            insert_after_loading(degraded, self.step)
            return dict(degraded=_Twin(runner, mode, degraded, "degraded"))
        twins = dict(clean=_Twin(runner, mode, clean, "clean"))
        if remove_steps(degraded, ["Restore"]):
            twins["degraded"] = _Twin(runner, mode, degraded, "degraded", with_dds=True)
        return twins

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        if mode != "train" and mode not in self.twins and _waiting_metrics(getattr(runner, f"{mode}_loop").evaluator):
            self.twins[mode] = self._build_twins(runner, mode)
        for twin in self.twins.get(mode, {}).values():
            twin.batches = iter(twin.loader)

    def _after_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None, mode: str = "train"
    ) -> None:
        if mode not in self.twins:
            return
        found = {prefix: twin.run(runner, outputs) for prefix, twin in self.twins[mode].items()}
        reference, other = (found["clean"], outputs) if "clean" in found else (outputs, found["degraded"])
        for metric in _waiting_metrics(getattr(runner, f"{mode}_loop").evaluator):
            metric.add_pairs(reference, other)
        for prefix, twin in self.twins[mode].items():
            for metric in _waiting_metrics(twin.evaluator):
                metric.add_pairs(reference, found[prefix])

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._report("val", metrics)

    def after_test_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self._report("test", metrics)

    def _report(self, mode: str, metrics: dict | None) -> None:
        for prefix, twin in self.twins.get(mode, {}).items():
            scores = twin.evaluator.evaluate(len(twin.loader.dataset))
            if metrics is not None:
                metrics.update({f"{prefix}/{name}": value for name, value in scores.items()})
