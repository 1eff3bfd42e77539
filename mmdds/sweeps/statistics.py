"""Summaries across a sweep's cells."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mmdds.corruptions import SEVERITIES, STANDARD, Cell
from mmdds.corruptions.catalogue import family
from mmdds.evaluation.correlation import pearson, spearman

_FULL_BENCHMARK = {Cell(name, severity) for name in STANDARD for severity in SEVERITIES}
_LEAST_POINTS = 3


class Scored(NamedTuple):
    """`figures` go into results.json; `resamples` hold each figure for every bootstrap draw; `dds` is by image."""

    figures: dict
    resamples: dict[str, np.ndarray]
    dds: np.ndarray


def interval(resamples: np.ndarray | None, centre: float | None) -> list[float] | None:
    """A 95% interval: the spread of the resamples about their median, placed on the estimate.

    Resampling drops rare classes and so shifts AP; plain percentiles would carry that shift.
    """
    if resamples is None or centre is None or not np.isfinite(resamples).any():
        return None
    low, median, high = np.percentile(resamples[np.isfinite(resamples)], [2.5, 50, 97.5])
    return [float(centre + low - median), float(centre + high - median)]


def with_intervals(figures: dict, resamples: Mapping[str, np.ndarray]) -> dict:
    intervals = {name: interval(values, figures.get(name)) for name, values in resamples.items()}
    for name in intervals.keys() & {"mAP", "AP50", "mean_dds", "mPC"}:
        intervals[name] = intervals[name] and np.clip(intervals[name] or [], 0, 1).tolist()
    return figures | {"intervals": {name: value for name, value in intervals.items() if value}}


def average(scored: Sequence[Scored]) -> Scored:
    """The mean of several cells, figure by figure."""
    resamples = {name: np.mean([one.resamples[name] for one in scored], 0) for name in scored[0].resamples}
    return Scored(_mean([one.figures for one in scored]), resamples, np.mean([one.dds for one in scored], 0))


def _mean(values: list) -> dict:
    def mean(column: list) -> dict | float | None:
        return _mean(column) if isinstance(column[0], dict) else None if column[0] is None else float(np.mean(column))

    return {key: mean([value[key] for value in values]) for key in values[0]}


def grouped(cells: Iterable[Cell]) -> dict[str, dict[str, list[Cell]]]:
    groups: dict[str, dict[str, list[Cell]]] = {"by_corruption": {}, "by_severity": {}, "by_family": {}}
    for cell in cells:
        keys = cell.corruption, str(cell.severity), family(cell.corruption)
        for group, key in zip(groups.values(), keys, strict=True):
            group.setdefault(key, []).append(cell)
    return groups


def summarise(clean: Scored, cells: Mapping[Cell, Scored]) -> dict:
    """Means over the cells that ran. mPC and rPC are given only if all 75 standard cells did, and cover just those."""
    overall = average(list(cells.values()))
    complete = cells.keys() >= _FULL_BENCHMARK
    figures, resamples = dict(overall.figures, cells=len(cells), partial=not complete), dict(overall.resamples)
    figures.update(relative_mAP=None, mPC=None, rPC=None)
    means = {("mAP", "relative_mAP"): overall}
    if complete:
        means["mPC", "rPC"] = average([scored for cell, scored in cells.items() if cell in _FULL_BENCHMARK])
    for (name, ratio), mean in means.items():
        figures[name] = mean.figures["mAP"]
        figures[ratio] = mean.figures["mAP"] / clean.figures["mAP"] if clean.figures["mAP"] else None
        if "mAP" in mean.resamples:
            with np.errstate(all="ignore"):
                resamples |= {name: mean.resamples["mAP"], ratio: mean.resamples["mAP"] / clean.resamples["mAP"]}
    groups = {
        title: {key: with_intervals(*average([cells[cell] for cell in members])[:2]) for key, members in group.items()}
        for title, group in grouped(cells).items()
    }
    return with_intervals(figures, resamples) | groups


def correlations(cells: Mapping[Cell, Scored]) -> dict:
    """Each measure's cell means against mAP: over all cells, within each severity and within each corruption."""
    first = next(iter(cells.values())).figures
    if first["mAP"] is None:
        return {}
    groups, result = grouped(cells), {}
    for key in (key for key, value in first.items() if key.startswith("mean_") and value is not None):
        result[key.removeprefix("mean_")] = {"overall": _correlate(list(cells.values()), key)} | {
            title: {name: _correlate([cells[cell] for cell in members], key) for name, members in groups[title].items()}
            for title in ("by_severity", "by_corruption")
        }
    return result


def _correlate(scored: Sequence[Scored], key: str) -> dict:
    x, y = (np.array([one.figures[name] for one in scored]) for name in (key, "mAP"))
    defined = len(scored) >= _LEAST_POINTS and np.ptp(x) > 0 and np.ptp(y) > 0
    figures = dict(pearson=float(pearson(x, y)) if defined else None, spearman=spearman(x, y) if defined else None)
    if not defined or "mAP" not in scored[0].resamples:
        return with_intervals(figures, {})
    drawn = pearson(*(np.array([one.resamples[name] for one in scored]) for name in (key, "mAP")))
    result = with_intervals(figures, {"pearson": drawn})
    result["intervals"] = {name: np.clip(bounds, -1, 1).tolist() for name, bounds in result["intervals"].items()}
    return result
