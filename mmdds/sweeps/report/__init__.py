"""The self-contained HTML report of one sweep, or of several side by side."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from mmdds.files import PathLike, writable_folder, write_bytes
from mmdds.sweeps.report import figures
from mmdds.sweeps.report.comparison import compare
from mmdds.sweeps.results import read_results


def write_report(sweeps: Sequence[PathLike], out: PathLike) -> Path:
    """Write report.html, or comparison.html for several sweeps, and the figures as PNG and PDF in figures/."""
    loaded = [read_results(sweep) for sweep in sweeps]
    if len(loaded) == 1:
        (results, details), page = loaded[0], "report"
        context, plots = dict(results=results, gallery=details.get("gallery", [])), figures.of_sweep(results)
    else:
        context, page = compare(sweeps, loaded), "comparison"
        plots = figures.of_comparison(context["models"])
    folder = writable_folder(out)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters.update(number=_number, percent=lambda value: "–" if value is None else f"{100 * value:.1f}%")
    html = environment.get_template(f"{page}.html.jinja").render(
        **context, figures=figures.save(plots, folder / "figures"), titles=figures.MEASURE_TITLES
    )
    write_bytes(folder / f"{page}.html", html.encode(errors="replace"))
    return folder / f"{page}.html"


def _number(value: float | None, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}.3f}".replace("-", "−") if isinstance(value, int | float) else "–"
