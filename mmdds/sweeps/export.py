"""Writing a corrupted copy of a data set: `clean/`, `corrupted/`, `annotations.json` and the manifest."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from tqdm import tqdm

from mmdds.corruptions import ALL, Cell, chosen_cells
from mmdds.corruptions.apply import corrupt, image_identities
from mmdds.datasets.formats import LabelledImage, write_coco
from mmdds.datasets.formats.layout import stem_of
from mmdds.datasets.images import MAX_IMAGE_BYTES
from mmdds.errors import InputError, check_choice
from mmdds.files import (
    PathLike,
    file_digest,
    read_bytes,
    read_json,
    read_versioned,
    writable_folder,
    write_bytes,
    write_json,
)
from mmdds.ops.transfer import upload
from mmdds.prefetch import ahead
from mmdds.sweeps.crop import centre_window, cropped
from mmdds.sweeps.degradations import LAYOUTS, exported_name
from mmdds.sweeps.inputs import Inputs

FORMAT_VERSION = 1
_MANIFEST = "export.json"
_ENCODINGS = {"png": [], "jpg": [cv2.IMWRITE_JPEG_QUALITY, 95]}


def is_export(folder: PathLike) -> bool:
    manifest = Path(folder, _MANIFEST)
    return manifest.is_file() and isinstance(content := read_json(manifest), dict) and content.get("kind") == "export"


def _read_manifest(folder: PathLike) -> dict:
    return read_versioned(Path(folder, _MANIFEST), "export", FORMAT_VERSION, "the manifest of `mmdds corrupt`")


def parts(folder: PathLike) -> tuple[Path, Path | None, Path]:
    """A finished export's clean images, annotations if it has any, and corrupted images."""
    if not _read_manifest(folder)["complete"]:
        raise InputError(f"{folder}: this export has not finished; run `mmdds corrupt` again to continue")
    annotations = Path(folder, "annotations.json")
    return Path(folder, "clean"), annotations if annotations.exists() else None, Path(folder, "corrupted")


@dataclass
class Export:
    inputs: Inputs
    folder: Path
    cells: list[Cell]
    layout: str = "subdirs"
    crop: bool = False
    seed: int = 0
    suffix: str = "png"
    skip_unreadable: bool = False

    def run(self, device: torch.device, workers: int, progress: bool = True) -> list[str]:
        """Write what is missing, and return why any images were skipped."""
        images, manifest = self.inputs.labels.images, self._start(workers)

        def export(image: LabelledImage) -> str | None:
            try:
                pixels = self.inputs.read(image.path) if self._missing(image) else None
            except InputError as error:
                if not self.skip_unreadable:
                    raise
                return str(error)
            if pixels is not None:
                self._write_image(image, torch.from_numpy(pixels)[None], device)
            return None

        threads = torch.get_num_threads()
        torch.set_num_threads(max(1, threads // workers))
        try:
            faults = list(
                tqdm(ahead(export, images, workers), "corrupt", len(images), unit="img", disable=not progress)
            )
        finally:
            torch.set_num_threads(threads)
        if self.inputs.labels.categories:
            done = [image for image, fault in zip(images, faults, strict=True) if not fault]
            copies = [
                (cropped(i) if self.crop else i)._replace(path=str(self._clean_path(self.inputs.name(i)))) for i in done
            ]
            write_coco(
                replace(self.inputs.labels, images=copies), self.folder / "annotations.json", self.folder / "clean"
            )
        skipped = self.inputs.labels.skipped + [fault for fault in faults if fault]
        write_json(self.folder / _MANIFEST, manifest | dict(complete=True, skipped=skipped), indent=1)
        return skipped

    def _start(self, workers: int) -> dict:
        """Check that the folder holds nothing but this export, and remove the copies of images that have changed."""
        check_choice("layout", self.layout, LAYOUTS)
        check_choice("image format", self.suffix, _ENCODINGS)
        if workers < 1:
            raise InputError(f"the number of workers must be at least 1, not {workers}")
        if Path(self.inputs.folder).resolve() in (self.folder.resolve(), *self.folder.resolve().parents):
            raise InputError(f"{self.folder}: is inside the image folder; choose another place")
        images = self.inputs.labels.images
        names = [self.inputs.name(image) for image in images]
        for stem, count in Counter(map(stem_of, names)).most_common(1):
            if count > 1 or stem.startswith("../"):
                raise InputError(
                    f"{stem}.*: {'two images share this name' if count > 1 else 'is outside the image folder'}"
                )
        settings = dict(layout=self.layout, crop=self.crop, seed=self.seed, suffix=self.suffix)
        sources = dict(zip(names, ahead(lambda image: file_digest(image.path), images, workers), strict=True))
        if (writable_folder(self.folder) / _MANIFEST).exists():
            earlier = _read_manifest(self.folder)
            if earlier["settings"] != settings:
                raise InputError(
                    f"{self.folder}: was exported with other settings ({earlier['settings']}); choose another folder"
                )
            if absent := earlier["sources"].keys() - sources.keys():
                raise InputError(f"{self.folder}: holds other images too, such as {min(absent)}; choose another folder")
            if (self.folder / "annotations.json").exists() and not self.inputs.labels.categories:
                raise InputError(f"{self.folder}: was exported with labels; give them again, or choose another folder")
            write_json(self.folder / _MANIFEST, earlier | dict(complete=False))
            for name in (name for name, digest in earlier["sources"].items() if sources.get(name, digest) != digest):
                for path in [self._clean_path(name), *(self._path(name, cell) for cell in chosen_cells(ALL, None))]:
                    path.unlink(missing_ok=True)
        elif any(not name.startswith(".") for name in os.listdir(self.folder)):
            raise InputError(f"{self.folder}: is not empty, and is not an export; choose another folder")
        manifest = dict(
            kind="export", format_version=FORMAT_VERSION, complete=False, settings=settings, sources=sources
        )
        write_json(self.folder / _MANIFEST, manifest)
        return manifest

    def _clean_path(self, name: str) -> Path:
        return self.folder / "clean" / (f"{os.path.splitext(name)[0]}.png" if self.crop else name)

    def _path(self, name: str, cell: Cell) -> Path:
        exported = exported_name(os.path.splitext(name)[0], cell, self.layout)
        return self.folder / "corrupted" / f"{exported}.{self.suffix}"

    def _missing(self, image: LabelledImage) -> list[Cell | None]:
        name = self.inputs.name(image)
        return [c for c in (*self.cells, None) if not (self._path(name, c) if c else self._clean_path(name)).exists()]

    def _write_image(self, image: LabelledImage, pixels: torch.Tensor, device: torch.device) -> None:
        name = self.inputs.name(image)
        if self.crop:
            left, top, width, height = centre_window(image.width, image.height)
            pixels = pixels[..., top : top + height, left : left + width].contiguous()
        identities, clean = image_identities(pixels), upload(pixels, device)
        for cell in self._missing(image):
            if cell:
                write_bytes(
                    self._path(name, cell), encode(corrupt(clean, *cell, self.seed, identities)[0], self.suffix)
                )
            else:
                write_bytes(
                    self._clean_path(name),
                    encode(pixels[0], "png") if self.crop else read_bytes(image.path, MAX_IMAGE_BYTES),
                )


def encode(image: torch.Tensor, suffix: str) -> bytes:
    return cv2.imencode(f".{suffix}", cv2.merge(list(image.cpu().numpy()[::-1])), _ENCODINGS[suffix])[1].tobytes()
