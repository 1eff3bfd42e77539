"""Differences between sweeps, with intervals that pair the same resamples of the same images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.sweeps.statistics import interval

_MUST_AGREE = ("score_threshold", "degraded_threshold", "iou_threshold", "resamples")


def compare(paths: Sequence[PathLike], sweeps: Sequence[tuple[dict, dict]]) -> dict:
    """Rows over the cells that all the sweeps ran; each later sweep is compared with the first."""
    first = sweeps[0][0]
    for path, (results, _) in zip(paths, sweeps, strict=True):
        if results["image_set"] != first["image_set"]:
            raise InputError(f"{paths[0]} and {path} were run on different images, so they cannot be paired")
        for key in _MUST_AGREE:
            if results["settings"][key] != first["settings"][key]:
                raise InputError(f"{paths[0]} and {path} were run with a different {key}")
    common = {
        name: shared
        for name, levels in first["corruptions"].items()
        if (shared := [s for s in levels if all(s in results["corruptions"].get(name, {}) for results, _ in sweeps)])
    }
    if not common:
        raise InputError("these sweeps have no corruption and severity in common")
    cells = [(name, severity) for name, levels in common.items() for severity in levels]
    groups = [("All cells", cells), ("Clean", [])] + [
        (name, [(name, s) for s in levels]) for name, levels in common.items()
    ]
    names = [results["name"] for results, _ in sweeps]
    if len(set(names)) < len(names):
        folders = [Path(path).resolve() if Path(path).is_dir() else Path(path).resolve().parent for path in paths]
        names = [f"{name} ({folder.name})" for name, folder in zip(names, folders, strict=True)]
    keys = ["mAP"] * all(results["clean"]["mAP"] is not None for results, _ in sweeps) + ["mean_dds"]
    tables = {
        key: [_row(title, members, key, sweeps) for title, members in groups if members or key == "mAP"] for key in keys
    }
    models = [dict(results, name=name, common=common) for name, (results, _) in zip(names, sweeps, strict=True)]
    return dict(models=models, tables=tables, cells=len(cells))


def _row(title: str, cells: list[tuple[str, str]], key: str, sweeps: Sequence[tuple[dict, dict]]) -> dict:
    """The mean over these cells, or the clean figure if there are none."""
    values, draws = [], []
    for results, details in sweeps:
        figures = [results["corruptions"][name][severity] for name, severity in cells] or [results["clean"]]
        values.append(float(np.mean([one[key] for one in figures])))
        stored = [
            details.get("resamples", {}).get(name, {}).get(key) for name in [":".join(c) for c in cells] or ["clean"]
        ]
        draws.append(np.array(stored, float).mean(0) if all(stored) else np.array(np.nan))
    changes = [
        dict(change=value - values[0], interval=interval(drawn - draws[0], value - values[0]))
        for value, drawn in zip(values[1:], draws[1:], strict=True)
    ]
    return dict(title=title, figures=values, changes=changes)
