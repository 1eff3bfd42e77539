"""A finished sweep's files."""

from pathlib import Path

from mmdds.errors import InputError
from mmdds.files import PathLike, read_versioned, write_csv, write_json

FORMAT_VERSION = 1
_NEEDED = "the folder of a finished `mmdds sweep`, or its results.json"


def write_results(folder: Path, results: dict, details: dict) -> None:
    """`details` (resamples and pictures) is too bulky for results.json, which is written last."""
    write_json(
        folder / "details.json",
        dict(kind="sweep details", format_version=FORMAT_VERSION, run=results["run"], **details),
    )
    rows = [_row("clean", 0, results["clean"])]
    for name, severities in results["corruptions"].items():
        rows += [_row(name, int(severity), figures) for severity, figures in severities.items()]
    write_csv(folder / "cells.csv", rows)
    write_json(folder / "results.json", results, indent=1)


def _row(corruption: str, severity: int, figures: dict) -> dict:
    def numbers(values: dict, prefix: str = "") -> dict:
        return {prefix + key: value for key, value in values.items() if isinstance(value, float)}

    nested = {"dds_parts": "dds_", "by_size": "mAP_", "restored": "restored_"}
    row = dict(corruption=corruption, severity=severity, **numbers(figures))
    for key, prefix in nested.items():
        row |= numbers(figures.get(key, {}), prefix)
    return row


def read_results(path: PathLike) -> tuple[dict, dict]:
    """Results and details."""
    path = Path(path, "results.json") if Path(path).is_dir() else Path(path)
    if not path.exists() and path.with_name("detections").is_dir():
        raise InputError(f"{path.parent}: this sweep has not finished; run it again to continue")
    results = read_versioned(path, "sweep", FORMAT_VERSION, _NEEDED)
    if not path.with_name("details.json").exists():
        return results, {}
    details = read_versioned(path.with_name("details.json"), "sweep details", FORMAT_VERSION, _NEEDED)
    return results, details if details["run"] == results["run"] else {}
