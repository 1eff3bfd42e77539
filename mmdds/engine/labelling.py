"""Running DDSRN's teacher once, into label files."""

import hashlib
from collections.abc import Iterator

import torch
from mmdet.registry import DATASETS
from mmengine.config import Config
from torch.utils.data import DataLoader, Subset
from tqdm import tqdm

from mmdds.datasets.degraded_pairs import DegradedPairDataset, collate_by_size
from mmdds.datasets.label_file import append_records, appending
from mmdds.ddsrn.pairs import probe
from mmdds.engine.teacher import Teacher
from mmdds.errors import InputError
from mmdds.ops.detections import unpad_detections
from mmdds.ops.transfer import upload


def write_label_files(cfg: Config, device: torch.device, workers: int) -> list[str]:
    """Make or continue the `label_file` of each of the config's data sets, and return their paths."""
    datasets = [cfg[key].dataset for key in ("train_dataloader", "val_dataloader", "test_dataloader") if cfg.get(key)]
    wanted = {dataset["label_file"]: dataset for dataset in reversed(datasets) if dataset.get("label_file")}
    if not wanted:
        raise InputError(f"{cfg.filename}: no data set names a label_file")
    teacher = Teacher(cfg.model.data_preprocessor.get("teachers", ()), device)
    for path, settings in wanted.items():
        dataset = DATASETS.build(dict(settings, label_file=None))
        dataset.fixed, dataset.pairs_per_image = True, dataset.stored_per_image
        header = dict(dataset.header(), teachers=hashlib.sha256(repr(teacher.identity).encode()).hexdigest())
        with (
            appending(path, header) as (file, done),
            tqdm(total=len(dataset), initial=done, desc=path, unit="pair") as bar,
        ):
            for records in _label(dataset, done, teacher, device, workers):
                append_records(file, records)
                bar.update(len(records))
    return list(wanted)


def _label(
    dataset: DegradedPairDataset, done: int, teacher: Teacher, device: torch.device, workers: int
) -> Iterator[list[dict]]:
    # The pixels are made on the CPU, as in training. Batches start at the same pairs whether or not it is a rerun.
    size = 64 if device.type == "cuda" else 4
    start = done if done == len(dataset) else done - done % size
    remaining = Subset(dataset, range(start, len(dataset)))
    for batch in DataLoader(remaining, size, num_workers=workers, collate_fn=collate_by_size):
        records = {}
        for group in batch["groups"]:
            clean, corrupted = upload(group["clean"], device), upload(group["corrupted"], device)
            detections, dds = teacher.label(clean, corrupted, [recipe.seed for recipe in group["recipes"]])
            facts = (
                group["order"],
                group["recipes"],
                group["corrupted"],
                unpad_detections(detections.cpu()),
                dds.tolist(),
            )
            for place, recipe, pixels, found, score in zip(*facts, strict=True):
                rows = [
                    [*map(int, box), round(confidence, 4), int(label)] for *box, confidence, label in found.tolist()
                ]
                records[start + place] = dict(recipe=recipe, probe=probe(pixels), detections=rows, dds=round(score, 6))
        yield [records[index] for index in sorted(records) if index >= done]
        start += size
