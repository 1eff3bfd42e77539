"""A sweep's detections on disk: one file for each chunk of images, named after everything that it depends on."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from mmdds.errors import InputError
from mmdds.files import write_bytes
from mmdds.ops.detections import join_batches

FORMAT_VERSION = 1


class Chunk(NamedTuple):
    """Indices of images of one size that are run together, and the key of their results."""

    images: list[int]
    key: str


def chunk_key(*facts: object) -> str:
    return hashlib.sha256(repr((FORMAT_VERSION, facts)).encode()).hexdigest()[:32]


class Store:
    """A file holds `detections` [passes, images, K, 6] and `measures` [passes, images, M]. Pass 0 is clean."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, chunk: Chunk) -> Path:
        return self.folder / f"{chunk.key}.safetensors"

    def skipped(self, chunk: Chunk) -> dict[int, str] | None:
        """Why images were left out, by their place in the chunk; None if the chunk has yet to be run."""
        try:
            with safetensors.safe_open(self.path(chunk), "pt") as file:
                return dict(json.loads(file.metadata()["skipped"]))
        except (FileNotFoundError, safetensors.SafetensorError):  # the second after a power cut
            return None

    def write(self, chunk: Chunk, detections: Tensor, measures: Tensor, skipped: dict[int, str]) -> None:
        metadata = dict(format_version=str(FORMAT_VERSION), skipped=json.dumps(list(skipped.items())))
        tensors = dict(detections=detections.contiguous(), measures=measures.contiguous())
        write_bytes(self.path(chunk), safetensors.torch.save(tensors, metadata))


class Finished:
    """Reads the passes of a finished run, with the images in their original order."""

    def __init__(self, store: Store, chunks: Sequence[Chunk]) -> None:
        self.paths: list[Path] = []
        self.skipped: list[str] = []
        images: list[int] = []
        for chunk in chunks:
            if (skipped := store.skipped(chunk)) is None:
                raise InputError(f"{store.path(chunk)} is missing; every rank must write to the same shared folder")
            self.skipped += skipped.values()
            images += [image for place, image in enumerate(chunk.images) if place not in skipped]
            self.paths += [store.path(chunk)] if len(skipped) < len(chunk.images) else []
        if not images:
            raise InputError(f"no image could be read: {self.skipped[0] if self.skipped else 'all were skipped'}")
        self.images, self.order = sorted(images), torch.tensor(images).argsort()

    def read(self, passes: slice) -> tuple[Tensor, Tensor]:
        """Detections [P, images, K, 6] and measures [P, images, M]."""
        detections, measures = [], []
        for path in self.paths:
            with safetensors.safe_open(path, "pt") as file:
                detections.append(file.get_slice("detections")[passes].transpose(0, 1))
                measures.append(file.get_tensor("measures")[passes].transpose(0, 1))
        return join_batches(detections)[self.order].transpose(0, 1), torch.cat(measures)[self.order].transpose(0, 1)
