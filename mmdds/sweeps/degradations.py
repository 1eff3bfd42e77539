"""Where a sweep's degraded images come from: corruptions made on the fly, or folders."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from mmdds.corruptions import ALL, Cell, chosen_cells, expand_names
from mmdds.corruptions.pairs import degrade
from mmdds.datasets.formats.layout import images_by_stem, stem_of
from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike

LAYOUTS = ("filename", "subdirs")


def exported_name(stem: str, cell: Cell, layout: str) -> str:
    """Where an export keeps a corrupted image, without its suffix."""
    check_choice("layout", layout, LAYOUTS)
    name, severity = cell
    return f"{stem}_{name}_{severity}" if layout == "filename" else f"{name}/{severity}/{stem}"


class Corruptions:
    def __init__(self, cells: list[Cell], seed: int) -> None:
        self.cells, self.seed = cells, seed

    def apply(self, cell: Cell, clean: Tensor, identities: Sequence[str]) -> Tensor:
        return degrade(clean, *cell, self.seed, identities)


class Folders:
    """Degraded copies on disk: an export in either layout, or folders whose files are named like the originals.

    A plain folder becomes one cell, under the folder's name (or its key in a mapping) at severity 1.
    """

    def __init__(
        self,
        folders: PathLike | Sequence[PathLike] | Mapping[str, PathLike],
        names: Sequence[str],
        corruptions: str | Sequence[str] | None,
        severities: int | Sequence[int] | None,
    ) -> None:
        if not isinstance(folders, Mapping):
            listed = [folders] if isinstance(folders, str | os.PathLike) else folders
            folders = {Path(folder).resolve().name: folder for folder in listed}
            if len(folders) < len(listed):
                raise InputError("two degraded folders have the same name; name them as NAME=DIR")
        wanted = chosen_cells(ALL if corruptions is None else corruptions, severities)
        self.stems = [stem_of(name) for name in names]
        self.places: dict[Cell, tuple[str, dict[str, str], str | None]] = {}
        for title, folder in folders.items():
            files = images_by_stem(str(folder))
            exported: dict[Cell, str | None] = {
                cell: layout
                for cell in wanted
                for layout in LAYOUTS
                if any(exported_name(stem, cell, layout) in files for stem in self.stems[:20])
            }
            if not exported and files.keys().isdisjoint(self.stems):
                raise InputError(f"{folder}: holds no degraded copy of the images, such as {names[0]}")
            if self.places.keys() & exported.keys():
                raise InputError(
                    f"{folder}: another folder has the same corruptions; sweep them apart and compare the reports"
                )
            for cell, layout in (exported or {Cell(title, 1): None}).items():
                self.places[cell] = str(folder), files, layout
        self.cells = list(self.places)
        if corruptions is not None and (
            absent := set(expand_names(corruptions)) - {cell.corruption for cell in self.cells}
        ):
            raise InputError(f"the degraded folders have no images for {min(absent)}")

    def path(self, cell: Cell, index: int) -> str:
        folder, files, layout = self.places[cell]
        stem = exported_name(self.stems[index], cell, layout) if layout else self.stems[index]
        if stem not in files:
            raise InputError(f"{os.path.join(folder, stem)}.*: this degraded image is missing")
        return files[stem]
