"""`mmdds.sweep`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mmdds import __version__
from mmdds.corruptions.catalogue import Cell, chosen_cells, needs_pair
from mmdds.datasets.pairs import Mates
from mmdds.engine.inference import Detector, Predictor, build_predictor
from mmdds.engine.restoration import LoadedRestorer
from mmdds.errors import InputError
from mmdds.files import PathLike, writable_folder
from mmdds.ops.dds import IOU_THRESHOLD, SCORE_THRESHOLD, check_thresholds
from mmdds.sweeps import export, statistics
from mmdds.sweeps.degradations import Corruptions, Folders
from mmdds.sweeps.execution import Job
from mmdds.sweeps.gallery import worst_images
from mmdds.sweeps.inputs import Inputs, config_inputs, prepare, read_inputs
from mmdds.sweeps.measures import Measures
from mmdds.sweeps.ranks import Ranks
from mmdds.sweeps.results import FORMAT_VERSION, write_results
from mmdds.sweeps.scoring import Scorer
from mmdds.sweeps.statistics import Scored
from mmdds.sweeps.store import Finished, Store, chunk_key

MAX_RESAMPLES = 10_000
_IMAGES_PER_READ = 20_000


def sweep(
    detector: Detector,
    checkpoint: PathLike | None = None,
    *,
    out: PathLike,
    images: PathLike | None = None,
    thermal: PathLike | None = None,
    ann: PathLike | None = None,
    format: str | None = None,
    limit: int | None = None,
    corruptions: str | Sequence[str] | None = None,
    severities: int | Sequence[int] | None = None,
    seed: int = 0,
    degraded: PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None = None,
    lpips: str | bool | None = None,
    lpips_weights: PathLike | None = None,
    ddsrn: PathLike | None = None,
    restorer: PathLike | None = None,
    psnr: bool = False,
    ssim: bool = False,
    score_threshold: float = SCORE_THRESHOLD,
    degraded_threshold: float | None = None,
    iou_threshold: float = IOU_THRESHOLD,
    resamples: int = 200,
    skip_unreadable: bool = False,
    classes: Sequence[str] | Mapping[int, str] | None = None,
    model_id: str | None = None,
    name: str | None = None,
    device: str | torch.device | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    cfg_options: dict | None = None,
    report: bool = True,
    progress: bool = True,
) -> dict:
    """Measure what each corruption costs a detector. Returns what it writes to `out`/results.json.

    Options that `mmdds sweep` also has are described by its --help. The others:

    Args:
        detector: a config, or a callable from uint8 RGB [B, 3, H, W] to one [N, 6] tensor or array of
            (x1, y1, x2, y2, score, label) for each image.
        classes: the name of each of a callable's labels. Needed for mAP.
        model_id: a name for a callable that changes whenever its weights do. Without it, nothing is resumed.
    """
    cells, thresholds = chosen_cells(corruptions, severities), (score_threshold, degraded_threshold, iou_threshold)
    check_thresholds(*thresholds)
    if not 0 <= resamples <= MAX_RESAMPLES:
        raise InputError(f"resamples must be from 0 to {MAX_RESAMPLES}, not {resamples}")
    folder, ranks = writable_folder(out), Ranks()
    predictor = build_predictor(detector, checkpoint, device, precision, batch_size, cfg_options, classes, model_id)
    if images is not None and degraded is None and export.is_export(images):
        images, exported_ann, degraded = export.parts(images)
        ann = ann or exported_ann
    if images is None and ann is None:
        inputs = config_inputs(predictor, skip_unreadable)
    else:
        inputs = read_inputs(images, ann, format, skip_unreadable, predictor.classes)
    if thermal is not None:
        inputs.mate = Mates(inputs.folder, str(thermal))
    inputs.thermal_window = predictor.thermal_window
    _check_modalities(predictor, inputs, cells, degraded)
    if predictor.classes is None and inputs.has_labels:
        raise InputError("mAP needs `classes`, the name of each label that the detector returns")
    prepare(inputs, predictor.classes, limit, skip_unreadable, check_sizes=degraded is None)
    source: Corruptions | Folders = Corruptions(cells, seed)
    if degraded is not None:
        source = Folders(degraded, [inputs.name(image) for image in inputs.labels.images], corruptions, severities)
    measures = Measures(predictor.device, psnr, ssim, lpips, lpips_weights, ddsrn)
    restore = None if restorer is None else LoadedRestorer(restorer, predictor.device)

    job, store = Job(predictor, inputs, source, measures, skip_unreadable, restore), Store(folder / "detections")
    chunks = job.plan(ranks.gather(predictor.identity)[0])
    job.run(chunks[ranks.index :: ranks.count], store, progress and ranks.index == 0)
    ranks.gather("done")
    finished = Finished(store, chunks)
    scored = _score(job, finished, thresholds, resamples, ranks, progress and ranks.index == 0)

    names = [inputs.name(inputs.labels.images[index]) for index in finished.images]
    settings = dict(
        seed=seed if degraded is None else None,
        score_threshold=score_threshold,
        degraded_threshold=degraded_threshold,
        iou_threshold=iou_threshold,
        resamples=resamples,
        lpips=measures.lpips_net,
        device=predictor.device.type,
        precision="float16" if getattr(predictor, "half", False) else "float32",
    )
    results = dict(
        kind="sweep",
        format_version=FORMAT_VERSION,
        mmdds=__version__,
        run=chunk_key(sorted(chunk.key for chunk in chunks), settings),
        name=name or predictor.name,
        settings=settings,
        images=len(names),
        image_set=chunk_key(names),
        skipped=inputs.labels.skipped + finished.skipped,
        notes={note: len(files) for note, files in inputs.labels.notes.items()},
        **_figures(job, scored),
    )
    if ranks.index == 0:
        _write(folder, results, job, finished, scored, names, report)
    ranks.gather("written")
    return results


def _check_modalities(predictor: Predictor, inputs: Inputs, cells: Sequence[Cell], degraded: object) -> None:
    if predictor.channels == 6 and (inputs.mate is None or degraded is not None):
        raise InputError(f"{predictor.name} takes RGB-thermal pairs: give --thermal with --images, and no --degraded")
    if predictor.channels == 3 and (inputs.mate or any(needs_pair(cell.corruption) for cell in cells)):
        raise InputError(f"{predictor.name} takes single images, so thermal images and their corruptions do not apply")


def _score(
    job: Job,
    finished: Finished,
    thresholds: tuple[float, float | None, float],
    resamples: int,
    ranks: Ranks,
    progress: bool,
) -> list[Scored]:
    """Score a few passes at a time, so that memory does not grow with their number."""
    labels = job.inputs.labels
    labels = replace(labels, images=[labels.images[index] for index in finished.images])
    clean = finished.read(slice(0, 1))[0][0]
    labelled = replace(job.inputs, labels=labels).has_labels
    scorer = Scorer(
        labels if labelled else None, clean, list(job.measures.functions), thresholds, resamples, job.predictor.device
    )
    mine = np.array_split(np.arange(len(job.passes)), ranks.count)[ranks.index].tolist()
    step, scored = max(1, _IMAGES_PER_READ // len(clean)), []
    with tqdm(total=len(mine), unit="cell", desc="score", disable=not progress) as bar:
        for start in mine[::step]:
            for detections, measures in zip(*finished.read(slice(start, min(start + step, mine[-1] + 1))), strict=True):
                scored.append(scorer(detections, measures))
                bar.update()
    return [one for part in ranks.gather(scored) for one in part]


def _cells(job: Job, scored: Sequence[Scored], restored: bool = False) -> dict:
    return {cell: one for (cell, state), one in zip(job.passes, scored, strict=True) if cell and state == restored}


def _figures(job: Job, scored: Sequence[Scored]) -> dict:
    clean, cells, restored = scored[0], _cells(job, scored), _cells(job, scored, restored=True)
    table: dict[str, dict] = {}
    for cell, one in cells.items():
        figures = table.setdefault(cell.corruption, {})[str(cell.severity)] = statistics.with_intervals(*one[:2])
        if restored:
            figures["restored"] = statistics.with_intervals(*restored[cell][:2])
    summary = statistics.summarise(clean, cells)
    if restored:
        summary["restored"] = statistics.summarise(clean, restored)
    return dict(
        clean=statistics.with_intervals(*clean[:2]),
        corruptions=table,
        summary=summary,
        correlations=statistics.correlations(cells),
    )


def _write(
    folder: Path, results: dict, job: Job, finished: Finished, scored: Sequence[Scored], names: list[str], report: bool
) -> None:
    def draws(one: Scored) -> dict:
        return {
            key: [None if np.isnan(v) else round(v, 6) for v in one.resamples[key].tolist()]
            for key in ("mAP", "mean_dds")
            if key in one.resamples
        }

    cells = _cells(job, scored)
    details = dict(
        resamples={"clean": draws(scored[0])}
        | {f"{name}:{severity}": draws(one) for (name, severity), one in cells.items()},
        mean_dds_by_image=dict(zip(names, statistics.average(list(cells.values())).dds.round(6).tolist(), strict=True)),
        gallery=worst_images(job, finished, cells, results["settings"]["score_threshold"]),
    )
    (folder / "report.html").unlink(missing_ok=True)  # it describes the results that are about to be replaced
    write_results(folder, results, details)
    if report:
        from mmdds.sweeps.report import write_report

        write_report([folder], folder)
