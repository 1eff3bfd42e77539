"""The report's figures."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmdds.corruptions import FAMILY
from mmdds.files import write_bytes

MEASURE_TITLES = {
    "mAP": "mAP",
    "dds": "DDS",
    "lpips": "LPIPS",
    "psnr": "PSNR",
    "ssim": "SSIM",
    "ddsrn": "Predicted DDS",
}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666")
STYLE = {
    "text.parse_math": False,  # names are text, dollar signs included
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
    "legend.frameon": False,
}
_FAMILIES = [*dict.fromkeys(FAMILY.values()), "other"]
Plots = Iterator[tuple[str, Figure]]


def save(plots: Iterable[tuple[str, Figure]], folder: Path) -> dict[str, str]:
    """Write each figure as PNG and PDF, and return the PNGs in base64."""
    embedded = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        for name, figure in plots:
            for suffix in ("pdf", "png"):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=150)
                figure.set_layout_engine("none")  # once laid out, it need not be again
                write_bytes(folder / f"{name}.{suffix}", buffer.getvalue())
            embedded[name] = base64.b64encode(buffer.getvalue()).decode()
    return embedded


def _panels(count: int, height: float) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure((10, height), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def _title(key: str) -> str:
    return MEASURE_TITLES[key.removeprefix("mean_")]


def _family_colour(name: str) -> str:
    return COLOURS[_FAMILIES.index(FAMILY.get(name.partition("@")[0], "other"))]


def of_sweep(results: dict) -> Plots:
    keys = ["mAP"] * (results["clean"]["mAP"] is not None) + ["mean_dds"]
    yield "heat_map", _heat_map(results["corruptions"], keys)
    yield "curves", _curves(results, keys)
    if results["correlations"]:
        yield "correlation", _scatter(results)
    yield "errors", _errors(results["summary"]["by_corruption"])


def _heat_map(table: dict, keys: list[str]) -> Figure:
    severities = sorted({severity for levels in table.values() for severity in levels})
    figure, panels = _panels(len(keys), 0.9 + 0.25 * len(table))
    for axes, key in zip(panels, keys, strict=True):
        grid = np.array([[levels.get(s, {}).get(key, np.nan) for s in severities] for levels in table.values()])
        top = max(np.nanmax(grid), 1e-6) if key == "mAP" else 1
        damage = 1 - grid / top if key == "mAP" else grid
        axes.imshow(damage, cmap="YlOrRd", vmin=0, vmax=1, aspect="auto")
        for row, column in np.argwhere(np.isfinite(grid)):
            colour = "white" if damage[row, column] > 0.65 else "black"
            axes.text(column, row, f"{grid[row, column]:.3f}", ha="center", va="center", color=colour, in_layout=False)
        axes.set_xticks(range(len(severities)), severities)
        axes.set_yticks(range(len(table)), list(table) if axes is panels[0] else [""] * len(table))
        axes.set(title=_title(key), xlabel="severity")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def _curves(results: dict, keys: list[str]) -> Figure:
    figure, panels = _panels(len(keys), 3.9)
    names = list(results["corruptions"])
    for axes, key in zip(panels, keys, strict=True):
        for number, (name, levels) in enumerate(results["corruptions"].items()):
            earlier = sum(_family_colour(other) == _family_colour(name) for other in names[:number])
            points = [0, *map(int, levels)], [figures[key] for figures in (results["clean"], *levels.values())]
            axes.plot(*points, color=_family_colour(name), marker="os^Dv"[earlier % 5], markersize=3.5, linewidth=1)
        _severity_axis(axes, key)
    figure.legend(panels[0].lines, names, loc="outside right center", fontsize=8)
    return figure


def _severity_axis(axes: Axes, key: str) -> None:
    axes.set(title=_title(key), xlabel="severity (0 is clean)", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    axes.grid(alpha=0.25)


def _scatter(results: dict) -> Figure:
    cells = [
        (name, int(s), figures) for name, levels in results["corruptions"].items() for s, figures in levels.items()
    ]
    figure, panels = _panels(len(results["correlations"]), 3.4)
    for axes, (measure, correlation) in zip(panels, results["correlations"].items(), strict=True):
        x, y = ([figures[key] for _, _, figures in cells] for key in (f"mean_{measure}", "mAP"))
        axes.scatter(
            x, y, [6 + 7 * s for _, s, _ in cells], [_family_colour(name) for name, _, _ in cells], alpha=0.75, lw=0
        )
        pearson = correlation["overall"]["pearson"]
        axes.set(xlabel=_title(measure), title=_title(measure) + ("" if pearson is None else f": r = {pearson:.3f}"))
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("mAP")
    return figure


def _errors(by_corruption: dict) -> Figure:
    figure, (axes,) = _panels(1, 1.1 + 0.23 * len(by_corruption))
    names = sorted(by_corruption, key=lambda name: by_corruption[name]["mean_dds"])
    parts, left = by_corruption[names[0]]["dds_parts"], np.zeros(len(names))
    for part, colour in zip(parts, COLOURS, strict=False):
        widths = np.array([by_corruption[name]["dds_parts"][part] for name in names])
        axes.barh(range(len(names)), widths, left=left, color=colour, label=part.replace("_", " "))
        left += widths
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="DDS, mean over severities", ymargin=0.01)
    figure.legend(loc="outside upper center", ncols=len(parts))
    return figure


def of_comparison(models: list[dict]) -> Plots:
    keys = ["mAP"] * all(model["clean"]["mAP"] is not None for model in models) + ["mean_dds"]
    common = models[0]["common"]
    severities = sorted({severity for levels in common.values() for severity in levels})
    figure, panels = _panels(len(keys), 3.6)
    for axes, key in zip(panels, keys, strict=True):
        for number, model in enumerate(models):
            table = model["corruptions"]
            means = [np.mean([table[name][s][key] for name in common if s in common[name]]) for s in severities]
            axes.plot(
                [0, *map(int, severities)], [model["clean"][key], *means], "o-", color=COLOURS[number % len(COLOURS)]
            )
        _severity_axis(axes, key)
    figure.legend(panels[0].lines, [model["name"] for model in models], loc="outside upper center", ncols=3)
    yield "comparison", figure
