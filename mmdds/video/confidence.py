"""Detection rate, mean confidence and confidence drop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike, read_json

SCHEMA_VERSION = 1


def confidence_figures(best_scores: Sequence[float]) -> dict:
    """From each frame's best score, which is 0 where nothing was detected."""
    detected = [score for score in best_scores if score > 0]
    return dict(
        total_frames=len(best_scores),
        detected_frames=len(detected),
        detection_rate=len(detected) / len(best_scores),
        mean_confidence=fmean(detected) if detected else None,
        confidence_drop=None,
        mean_confidence_with_misses=fmean(best_scores),
        confidence_drop_with_misses=None,
    )


def add_drops(rows: Sequence[dict]) -> None:
    """Fill in how far each row's means are below those of the first, the clear one."""
    for row in rows[1:]:
        for suffix in ("", "_with_misses"):
            clear, mean = rows[0][f"mean_confidence{suffix}"], row[f"mean_confidence{suffix}"]
            row[f"confidence_drop{suffix}"] = None if clear is None or mean is None else clear - mean


def confidence_table(json_dir: PathLike, clear: str, labels: Mapping[str, str]) -> list[dict]:
    """A row for each record in the folder: the clear one, the labelled ones in their order, then the rest."""
    paths = {path.stem: path for path in sorted(Path(json_dir).glob("[!.]*.json"))}
    if not paths:
        raise InputError(f"{json_dir}: holds no JSON records; `mmdds infer-videos-to-json` writes them")

    def stem(name: str) -> str:
        name = name if name in paths or Path(name).stem not in paths else Path(name).stem
        check_choice(f"video in {json_dir}:", name, paths)
        return name

    conditions, rows, thresholds = {stem(name): label for name, label in labels.items()}, [], {}
    for name in dict.fromkeys([stem(clear), *conditions, *paths]):
        record, scores = _read_record(paths[name])
        thresholds[record.get("conf")] = paths[name]
        truncated = dict(truncated=True) if record.get("truncated") else {}
        rows.append(dict(video=name, condition=conditions.get(name, name), **confidence_figures(scores), **truncated))
    if len(thresholds) > 1:
        raise InputError(" and ".join(map(str, thresholds.values())) + " were recorded with a different --conf")
    add_drops(rows)
    return rows


def _keep_best_score(entry: dict) -> dict:
    """Shrink each frame as it is parsed, so that a long video's boxes are never in memory together."""
    if "detections" in entry and "frames" not in entry:
        return dict(best_score=max((one["score"] for one in entry["detections"]), default=0))
    return entry


def _read_record(path: Path) -> tuple[dict, list[float]]:
    try:
        record = read_json(path, _keep_best_score)
        if record.get("schema_version", SCHEMA_VERSION) != SCHEMA_VERSION:
            raise InputError(f"{path}: schema version {record['schema_version']!r}, but this mmdds reads 1")
        scores = [frame["best_score"] for frame in record["frames"]]
        valid = scores and all(0 <= score <= 1 for score in scores)
    except (KeyError, TypeError, AttributeError):
        valid = False
    if not valid:
        raise InputError(f"{path}: not a record of `mmdds infer-videos-to-json`, with frames and scores from 0 to 1")
    return record, scores


def format_table(rows: Sequence[dict]) -> str:
    titles = {
        "detection_rate": "detected",
        "mean_confidence": "confidence",
        "confidence_drop": "drop",
        "mean_confidence_with_misses": "misses as 0",
        "confidence_drop_with_misses": "drop",
        "mean_dds": "DDS",
        "precision": "precision",
        "recall": "recall",
    }
    keys, width = [key for key in titles if key in rows[0]], max(len(row["condition"]) for row in rows)
    lines = [" " * width + "".join(f"{titles[key]:>13}" for key in keys)]
    for row in rows:
        cells = (
            "-" if row[key] is None else format(row[key], ".1%" if key == "detection_rate" else ".4f") for key in keys
        )
        lines.append(
            f"{row['condition']:{width}}"
            + "".join(f"{cell:>13}" for cell in cells)
            + "  (cut off)" * ("truncated" in row)
        )
    return "\n".join(lines)
