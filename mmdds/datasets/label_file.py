"""DDSRN's label file: JSON lines that hold a header, one record for each pair, and an end mark. It has no pixels."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from mmdds.errors import InputError
from mmdds.files import PathLike, write_bytes

KIND, FORMAT_VERSION = "ddsrn labels", 1
_END = b'{"complete": true}'


def read_label_file(path: PathLike) -> tuple[dict, list[bytes], bool]:
    """The header, the records that were written whole (still encoded, to be small), and whether it is finished."""
    try:
        with open(path, "rb") as file:
            header, records = json.loads(file.readline(1 << 30)), file.readlines()
        kind, version = header.get("kind"), header.get("format_version")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such label file; `mmdds label-pairs` makes it") from error
    except (ValueError, AttributeError):
        kind = None
    if kind != KIND:
        raise InputError(f"{path}: not a label file of `mmdds label-pairs`")
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} needs a newer mmdds")
    complete = bool(records) and records[-1].strip() == _END
    if records and (complete or not records[-1].endswith(b"\n")):
        records.pop()
    return header, records, complete


@contextmanager
def appending(path: PathLike, header: dict) -> Iterator[tuple[TextIO, int]]:
    """Yield the file and the number of records that it has already. The end mark is written if the block succeeds."""
    header, done = json.loads(json.dumps(dict(kind=KIND, format_version=FORMAT_VERSION, **header))), 0
    if Path(path).exists() and os.path.getsize(path):
        earlier, records, _ = read_label_file(path)
        if changed := [key for key in header if earlier.get(key) != header[key]]:
            raise InputError(f"{path}: was made with other {changed[0]}; remove it, or name another file")
        with open(path, "r+b") as old:
            old.truncate(len(old.readline()) + sum(map(len, records)))
        done = len(records)
    else:
        write_bytes(path, json.dumps(header).encode() + b"\n")
    try:
        with open(path, "a", newline="\n") as file:
            yield file, done
            file.write(_END.decode() + "\n")
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error


def append_records(file: TextIO, records: Sequence[dict]) -> None:
    file.write("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))
    file.flush()
