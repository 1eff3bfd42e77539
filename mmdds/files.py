"""Reading files with errors that name them, and writing files whole or not at all."""

import csv
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mmdds.errors import InputError

PathLike = str | os.PathLike[str]
MAX_JSON_BYTES = 4 << 30


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
            return file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: PathLike, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_json(path: PathLike, object_hook: Callable[[dict], Any] | None = None) -> Any:
    content = read_bytes(path, MAX_JSON_BYTES)
    try:
        return json.loads(content, object_hook=object_hook)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error


def writable_folder(path: PathLike) -> Path:
    """Create a folder and prove that it takes files, so that no work is done for nothing."""
    try:
        os.makedirs(path, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write to this folder: {error.strerror}") from error
    return Path(path)


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        os.replace(partial, path)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_open(path: PathLike, mode: str, **options: Any) -> Iterator[IO]:
    with atomic_path(path) as partial, partial.open(mode, **options) as file:
        yield file


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_json(path: PathLike, value: Any, indent: int | None = None) -> None:
    write_bytes(path, json.dumps(value, indent=indent, allow_nan=False).encode())


def write_csv(path: PathLike, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """Write one row for each mapping. Text that a spreadsheet would run as a formula gets a leading quote."""

    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ")[:1] in tuple("=+-@\t\r\n") else value

    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
    with atomic_open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)


def file_digest(path: PathLike) -> str:
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return digest.hexdigest()[:32]


def read_versioned(path: PathLike, kind: str, version: int, needed: str) -> dict:
    """Read one of our own JSON files. `needed` describes it to a user who has given something else."""
    content = read_json(path)
    if not isinstance(content, dict) or content.get("kind") != kind:
        given = "a list, such as a file of predictions" if isinstance(content, list) else "other JSON"
        raise InputError(f"{path}: this is {given}; what is needed is {needed}")
    if content.get("format_version") != version:
        raise InputError(f"{path}: format version {content.get('format_version')} needs a newer mmdds")
    return content
