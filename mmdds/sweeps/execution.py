"""Running the detector on every version of every image."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from mmdds import __version__
from mmdds.corruptions import Cell
from mmdds.corruptions.apply import image_identities
from mmdds.engine.inference import Predictor
from mmdds.engine.restoration import LoadedRestorer
from mmdds.errors import InputError
from mmdds.files import file_digest
from mmdds.ops.channels import same_images
from mmdds.ops.detections import UNUSED, join_batches
from mmdds.ops.transfer import download, upload
from mmdds.prefetch import ahead
from mmdds.sweeps.degradations import Corruptions, Folders
from mmdds.sweeps.inputs import Inputs
from mmdds.sweeps.measures import Measures
from mmdds.sweeps.store import Chunk, Store, chunk_key

# Pixels of the clean images in one chunk, and of all their versions that are on the device at once.
_CHUNK_PIXELS = {"cpu": 1 << 19, "cuda": 5 << 19}
_RESIDENT_PIXELS = {"cpu": 1 << 22, "cuda": 200 << 20}
_MOST_IMAGES_PER_CHUNK = 64
_READERS = min(os.cpu_count() or 1, 8)


class Pass(NamedTuple):
    """One version of the images: clean if it has no cell."""

    cell: Cell | None
    restored: bool = False


class Loaded(NamedTuple):
    chunk: Chunk
    images: list[int]
    pixels: Tensor | None
    identities: list[str]
    skipped: dict[int, str]


@dataclass
class Job:
    predictor: Predictor
    inputs: Inputs
    source: Corruptions | Folders
    measures: Measures
    skip_unreadable: bool
    restorer: LoadedRestorer | None = None

    @property
    def passes(self) -> list[Pass]:
        states = (False, True) if self.restorer else (False,)
        return [Pass(None), *(Pass(cell, restored) for cell in self.source.cells for restored in states)]

    @property
    def _device_kind(self) -> str:
        return "cuda" if self.predictor.device.type == "cuda" else "cpu"

    def plan(self, model_identity: str) -> list[Chunk]:
        """Group the images by size. The chunks do not depend on the number of ranks, so neither do the results."""
        images = self.inputs.labels.images
        digests = list(ahead(self._digest, range(len(images)), _READERS, depth=64))
        recipe = vars(self.source) if isinstance(self.source, Corruptions) else self.source.cells
        settings = __version__, model_identity, self._device_kind, recipe, self.measures.identity
        settings_key = chunk_key(settings, self.inputs.thermal_window, self.restorer and self.restorer.identity)
        chunks = []
        by_size = sorted(range(len(images)), key=lambda index: images[index][1:3], reverse=True)
        for (width, height), same_size in groupby(by_size, lambda index: images[index][1:3]):
            indices = list(same_size)
            step = min(max(_CHUNK_PIXELS[self._device_kind] // (width * height), 1), _MOST_IMAGES_PER_CHUNK)
            for members in (indices[start : start + step] for start in range(0, len(indices), step)):
                chunks.append(Chunk(members, chunk_key(settings_key, [digests[index] for index in members])))
        return chunks

    def _digest(self, index: int) -> list[str]:
        path = self.inputs.labels.images[index].path
        try:
            paths = [path, *([self.inputs.mate(path)] if self.inputs.mate else [])]
            if isinstance(self.source, Folders):
                paths += [self.source.path(cell, index) for cell in self.source.cells]
            return [self.inputs.name(self.inputs.labels.images[index]), *map(file_digest, paths)]
        except InputError as error:
            if not self.skip_unreadable:
                raise
            return [str(error)]

    def run(self, chunks: Sequence[Chunk], store: Store, progress: bool) -> None:
        """Run the chunks that the store lacks. Threads read the next chunks and write the last ones meanwhile."""
        known = [store.skipped(chunk) for chunk in chunks]
        pending = [
            c
            for c, skipped in zip(chunks, known, strict=True)
            if skipped is None or (skipped and not self.skip_unreadable)
        ]
        total, left = (sum(len(chunk.images) for chunk in part) * len(self.passes) for part in (chunks, pending))
        with tqdm(
            total=total, initial=total - left, unit="img", desc="sweep", disable=not progress, smoothing=0.05
        ) as bar:
            writes = (self._compute(loaded, store, bar.update) for loaded in ahead(self.load, pending, 2))
            for _ in ahead(lambda write: write(), writes, 1, depth=1):
                pass

    def load(self, chunk: Chunk) -> Loaded:
        kept, pixels, skipped = [], [], {}
        for place, index in enumerate(chunk.images):
            try:
                pixels.append(self.inputs.read(self.inputs.labels.images[index].path))
                kept.append(index)
            except InputError as error:
                if not self.skip_unreadable:
                    raise
                skipped[place] = str(error)
        if not kept:
            return Loaded(chunk, [], None, [], skipped)
        batch = torch.from_numpy(np.stack(pixels))
        return Loaded(chunk, kept, batch, image_identities(batch[:, :3]), skipped)

    def versions(self, loaded: Loaded, clean: Tensor, cells: Sequence[Cell]) -> Iterator[Tensor]:
        """For each cell the degraded batch, and then the restored one if there is a restorer."""
        source = self.source
        if isinstance(source, Corruptions):
            batches = (source.apply(cell, clean, loaded.identities) for cell in cells)
        else:
            from_disk = ahead(lambda cell: self._read_degraded(source, loaded, cell), cells, _READERS)
            batches = (upload(batch, clean.device) for batch in from_disk)
        for batch in batches:
            yield batch
            if self.restorer:
                yield self.restorer(batch)

    def _read_degraded(self, folders: Folders, loaded: Loaded, cell: Cell) -> np.ndarray:
        assert loaded.pixels is not None
        batch = loaded.pixels.numpy().copy()
        for row, index in enumerate(loaded.images):
            try:
                pixels = self.inputs.read(path := folders.path(cell, index))
                if pixels.shape != batch.shape[1:]:
                    image = self.inputs.labels.images[index]
                    raise InputError(
                        f"{path} is {pixels.shape[2]}x{pixels.shape[1]}, "
                        f"but {image.path} is {image.width}x{image.height}"
                    )
                batch[row] = pixels
            except InputError as error:
                if not self.skip_unreadable:
                    raise
                place = loaded.chunk.images.index(index)
                loaded.skipped[place] = min(loaded.skipped.get(place, str(error)), str(error))
        return batch

    @torch.no_grad()
    def _compute(self, loaded: Loaded, store: Store, advance: Callable[[int], object]) -> Callable[[], None]:
        """Queue a chunk's work on the device, and return the function that waits for it and stores the results."""
        detections, measures = map(download, self._detect(loaded, advance))

        def write() -> None:
            rows = [
                row for row, index in enumerate(loaded.images) if loaded.chunk.images.index(index) not in loaded.skipped
            ]
            found = detections()[:, rows]
            self._check(found, [loaded.images[row] for row in rows])
            used = (found[..., 4] != UNUSED).flatten(0, 1).any(0)
            store.write(loaded.chunk, found[:, :, used], measures()[:, rows], loaded.skipped)

        return write

    def _detect(self, loaded: Loaded, advance: Callable[[int], object]) -> tuple[Tensor, Tensor]:
        advance((len(loaded.chunk.images) - len(loaded.images)) * len(self.passes))
        if loaded.pixels is None:
            return torch.zeros(1, 0, 1, 6), torch.zeros(1, 0, 0)
        clean = upload(loaded.pixels, self.predictor.device)
        step = max(1, _RESIDENT_PIXELS[self._device_kind] // clean[:, 0].numel())
        detections, measures, unchanged, group = [], [], [], [clean]
        for number, version in enumerate(self.versions(loaded, clean, self.source.cells), 2):
            group.append(version)
            if len(group) >= step or number == len(self.passes):
                images, group = torch.stack(group), []
                detections.append(self.predictor(images.flatten(0, 1)).unflatten(0, images.shape[:2]))
                measures.append(self.measures(clean, images))
                unchanged.append(same_images(images, clean))
                advance(images.shape[:2].numel())
        found = join_batches(detections)
        # A kernel may round differently by batch size or position, which must never show up as degradation.
        return torch.where(torch.cat(unchanged)[..., None, None], found[:1], found), torch.cat(measures)

    def _check(self, found: Tensor, images: list[int]) -> None:
        scores, labels, classes = found[..., 4], found[..., 5], self.predictor.classes
        used = scores != UNUSED
        faults = {
            "a non-finite (NaN or infinite) box or score": ~found.isfinite().all(-1),
            "a score that is not between 0 and 1": used & ((scores < 0) | (scores > 1)),
            "a label that is not an index into its classes": used
            & ((labels % 1 != 0) | (labels < 0) | (labels >= (len(classes) if classes else np.inf))),
        }
        for fault, where in faults.items():
            if where.any():
                path = self.inputs.labels.images[images[int(where.nonzero()[0, 1])]].path
                raise InputError(f"{path}: {self.predictor.name} returned {fault}")
