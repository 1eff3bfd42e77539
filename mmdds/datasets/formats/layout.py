"""Finding images and label files, and pairing them."""

import os
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from mmdds.datasets.formats.records import Source
from mmdds.datasets.images import IMAGE_SUFFIXES
from mmdds.errors import InputError, first_few

_IMAGE_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "image_2", "data_object_image_2"})
_LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "xml", "label_2", "data_object_label_2"})
_SPLIT = re.compile(r"(?:.*[-_])?(train|val|test)(?:ing|id|idation)?(?:-dev|\d{4})?", re.IGNORECASE)
_HIDDEN = re.compile(r"^\.|^__MACOSX|\.preview$")
_NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|trainval|test|readme.*|licen[cs]e.*)\.txt", re.IGNORECASE)


class Layout(NamedTuple):
    """Paths by key. An image and its labels share a key: their path without suffix, `images/` or `labels/`."""

    images: dict[str, str]
    labels: dict[str, str]


def split_of(folder: str) -> str | None:
    """Which split a folder's name stands for, as "training", "valid" and "VisDrone2019-DET-val" do."""
    match = _SPLIT.fullmatch(folder)
    return match[1].lower() if match else None


def is_inside_a_data_set(folder: str) -> bool:
    return folder.lower() in _IMAGE_FOLDERS | _LABEL_FOLDERS or split_of(folder) is not None


def list_files(folder: str, suffixes: Collection[str]) -> dict[str, list[str]]:
    """The visible files below `folder` that have one of the suffixes, by sub-folder ("" or ending in a slash)."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: no such folder")
    found = {}

    def visit(relative: str, ancestors: frozenset[str]) -> None:
        real = os.path.realpath(os.path.join(folder, relative))
        if real in ancestors:  # a link that leads back up
            return
        entries = [entry for entry in os.scandir(real) if not _HIDDEN.search(entry.name)]
        if any(entry.name == "details.json" for entry in entries):  # a sweep's results
            entries = [entry for entry in entries if entry.name != "figures"]
        names = [entry.name for entry in entries if entry.name[entry.name.rfind(".") :].lower() in suffixes]
        if names:
            found[relative] = sorted(names)
        for name in sorted(entry.name for entry in entries if entry.is_dir()):
            visit(f"{relative}{name}/", ancestors | {real})

    visit("", frozenset())
    return found


def stem_of(name: str) -> str:
    """A file name without its suffix. macOS and Linux store accented letters differently, which must not matter."""
    return unicodedata.normalize("NFC", os.path.splitext(name)[0])


def images_by_stem(folder: str) -> dict[str, str]:
    """Each image's path, by the `stem_of` its name below the folder. Two images may not share one."""
    return _index(folder, list_files(folder, IMAGE_SUFFIXES), frozenset())


def _index(folder: str, files: dict[str, list[str]], left_out: frozenset[str]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for relative, names in files.items():
        prefix = "/".join(part for part in relative.split("/") if part.lower() not in left_out)
        parent = os.path.join(folder, relative)
        for name in names:
            if (other := paths.setdefault(stem_of(prefix + name), parent + name)) != parent + name:
                raise InputError(f"{other} and {parent + name} share a name, so neither can be paired by it")
    return paths


def _by_key(folder: str, suffixes: Collection[str], roles: frozenset[str], searched: bool) -> dict[str, str]:
    files = list_files(folder, suffixes)
    # Where folders such as images/ exist, masks and calibration files in other folders are not meant.
    in_role = {relative: names for relative, names in files.items() if roles & set(relative.lower().split("/"))}
    return _index(folder, in_role if searched and in_role else files, _IMAGE_FOLDERS | _LABEL_FOLDERS)


def find_layout(source: Source, label_suffix: str) -> Layout:
    root = source.root or "."
    images = _by_key(source.images or root, IMAGE_SUFFIXES, _IMAGE_FOLDERS, not source.images)
    labels = _by_key(source.labels or root, {label_suffix}, _LABEL_FOLDERS, not source.labels)
    labels = {k: path for k, path in labels.items() if k in images or not _NOT_LABELS.fullmatch(os.path.basename(path))}
    if bool(source.images) != bool(source.labels):
        images, labels = _narrowed(images, labels) if source.labels else _narrowed(labels, images)[::-1]
    if not labels:
        raise InputError(
            f"{source.labels or root}: no {label_suffix} label files" + f" for {source.images}" * bool(source.images)
        )
    return Layout(images, labels)


def _narrowed(searched: dict[str, str], named: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """When one side's folder was named, such as labels/val, keep the folder of the other side that goes with it."""
    if searched.keys() & named.keys():
        return searched, named
    nearest = os.path.abspath(next(iter(named.values()), "")).split(os.sep)[-3:-1]
    split = next(filter(None, map(split_of, reversed(nearest))), None)
    # Splits often reuse file names, so another split's folder never stands in.
    prefixes = [
        prefix
        for prefix in sorted({key[: key.rfind("/") + 1] for key in searched})
        if split is None or set(map(split_of, prefix.split("/"))) <= {None, split}
    ]
    if not prefixes:
        return {}, named
    best = max(prefixes, key=lambda p: (p.rstrip("/") in nearest, sum(p + key in searched for key in named)))
    return {key.removeprefix(best): path for key, path in searched.items() if key.startswith(best)}, named


def select(layout: Layout, source: Source) -> list[str]:
    """The keys that the source asks for, sorted."""
    keys = sorted(key for key in layout.images.keys() | layout.labels.keys() if source.wants(key))
    if source.split is None:
        return keys
    folders = {name for parent in {key.rpartition("/")[0] for key in keys} for name in parent.split("/")}
    wanted = {source.split} & folders or {name for name in folders if split_of(name) == source.split}
    chosen = [key for key in keys if not wanted.isdisjoint(key.split("/")[:-1])]
    if not chosen:
        raise InputError(
            f"{source.root}: no split {source.split!r}; "
            f"the folders are: {first_few(sorted(folders - {''}), 8) or 'none'}"
        )
    return chosen
