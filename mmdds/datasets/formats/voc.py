"""Pascal VOC XML, as VOC, labelImg, CVAT, Roboflow and DUT Anti-UAV write it. Coordinates are taken as written."""

import os
import unicodedata
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import defusedxml.ElementTree

from mmdds.datasets.formats.assemble import Job, Parsed, assemble, fit
from mmdds.datasets.formats.layout import Layout, find_layout, select
from mmdds.datasets.formats.records import Box, LabelledImage, LabelSet, Source, numbered
from mmdds.datasets.formats.text import MAX_LABEL_BYTES, numbers
from mmdds.datasets.images import ImageHeader
from mmdds.errors import InputError, first_few
from mmdds.files import read_bytes, read_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(source: Source) -> LabelSet:
    layout = find_layout(source, ".xml")
    listed = _listed_keys(layout, source) if source.split else None
    keys = select(layout, source) if listed is None else listed
    labels = assemble(_jobs(layout, keys), source, _parse_file) if layout.images else _without_images(layout, keys)
    labels.categories = numbered(sorted({box.name for image in labels.images for box in image.boxes if box.name}))
    return labels


def _listed_keys(layout: Layout, source: Source) -> list[str] | None:
    """The keys that ImageSets/Main/<split>.txt names, in the root or in each year of a VOCdevkit."""
    root, name = Path(source.root), Path("ImageSets", "Main", f"{source.split}.txt")
    years = (
        [""]
        if (root / name).is_file()
        else [f"{year.name}/" for year in sorted(root.iterdir()) if (year / name).is_file()]
    )
    if not years:
        return None
    known, keys = layout.images.keys() | layout.labels.keys(), []
    for year in years:
        lines = unicodedata.normalize("NFC", read_text(root / year / name, MAX_LABEL_BYTES)).splitlines()
        entries = [year + line.strip() for line in lines if line.strip()]
        entries = [entry if entry in known else os.path.splitext(entry)[0] for entry in entries]
        if (absent := [entry for entry in entries if entry not in known]) and not source.skip_unreadable:
            raise InputError(f"{root / year / name}: lists {first_few(absent)}, for which there are no files")
        keys += [entry for entry in entries if entry in known and source.wants(entry)]
    return sorted(set(keys))


def _jobs(layout: Layout, keys: list[str]) -> list[Job]:
    """Pair files by name. Only where that fails is `<filename>` used, since renaming leaves it stale."""
    label_files = dict(layout.labels)
    for key in keys:
        if key not in layout.images:
            stated = key[: key.rfind("/") + 1] + _stated_name(_read_xml(label_files[key]))
            for candidate in (stated, os.path.splitext(stated)[0]):
                if candidate in layout.images and candidate not in label_files:
                    label_files[candidate] = label_files.pop(key)
                    break
    jobs = (Job(layout.images.get(key), label_files.get(key)) for key in keys)
    return [job for job in jobs if job.image or job.label_file]


def _without_images(layout: Layout, keys: list[str]) -> LabelSet:
    labels = LabelSet([], {})
    notes: list[tuple[str, str]] = []
    for number, key in enumerate(keys, 1):
        path = layout.labels[key]
        parsed = _parse_file(path)
        if not parsed.declared or not all(parsed.declared):
            raise InputError(f"{path}: its image is missing, and it declares no size")
        width, height = map(int, parsed.declared)
        image = os.path.join(os.path.dirname(path), _stated_name(_read_xml(path)) or f"{Path(path).stem}.jpg")
        notes.append(("label files read by their declared size, since no images were found", path))
        boxes = fit(parsed, ImageHeader(width, height), image, path, notes)
        labels.images.append(LabelledImage(image, width, height, boxes, number))
    for note, file in notes:
        labels.notes.setdefault(note, []).append(file)
    return labels


def _stated_name(root: Element) -> str:
    return unicodedata.normalize("NFC", root.findtext("filename", "").strip().replace("\\", "/").rpartition("/")[2])


def _read_xml(path: str) -> Element:
    content = read_bytes(path, MAX_LABEL_BYTES).lstrip()
    try:
        # Entities need a "<!" declaration (with zero bytes between, in UTF-16). Without one, the C parser is safe.
        root = (
            defusedxml.ElementTree.fromstring(content) if b"<!" in content or b"\0" in content else fromstring(content)
        )
    except defusedxml.DefusedXmlException as error:
        raise InputError(f"{path}: refused, because it declares XML entities") from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    if root.tag != "annotation":
        raise InputError(f"{path}: not VOC XML: the root element is <{root.tag[:40]}>, not <annotation>")
    return root


def _parse_file(path: str) -> Parsed:
    root = _read_xml(path)
    boxes, place = [], "<size>"
    try:
        size = root.find("size")
        width, height = numbers(
            (size is not None and size.findtext(side, "").strip()) or "0" for side in ("width", "height")
        )
        for number, element in enumerate(root.findall("object"), 1):
            place = f"object {number}"
            boxes.append(_parse_object(element))
    except ValueError as error:
        raise InputError(f"{path}: {place}: {error}") from error
    return Parsed(boxes, (width, height))


def _parse_object(element: Element) -> Box:
    name, corners = element.findtext("name", "").strip(), element.find("bndbox")
    if not name or corners is None:
        raise ValueError(f"it has no <{'bndbox' if name else 'name'}>")
    texts = [corners.findtext(corner, "") for corner in _CORNERS]
    if "" in texts:
        raise ValueError(f"it has no <{_CORNERS[texts.index('')]}>")
    x1, y1, x2, y2 = numbers(texts)
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "1.0", "true", "yes")
    return Box(x1, y1, x2, y2, unicodedata.normalize("NFC", name), difficult)
