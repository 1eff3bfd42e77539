"""The files that MMEngine's hooks write and remove, made safe from a kill, a full disk and a second rank."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from mmengine.dist import master_only
from mmengine.fileio import dump
from mmengine.hooks import CheckpointHook, checkpoint_hook, logger_hook

from mmdds.files import atomic_open


@master_only
def _dump_metrics(metrics: dict, path: str) -> None:
    """MMEngine writes a test's metrics from every rank to one path, where they can run into each other."""
    with atomic_open(path, "w") as file:
        dump(metrics, file, file_format="json")


class _PostponedRemovals:
    """A file backend that only notes what it is asked to remove."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.outdated: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def remove(self, path: str) -> None:
        self.outdated.append(path)


def _removing_last(save: Callable[..., None]) -> Callable[..., None]:
    """MMEngine removes the oldest or the best checkpoint before it saves the one that replaces it."""

    @wraps(save)
    def save_then_remove(hook: Any, *arguments: Any, **options: Any) -> None:
        hook.file_backend = postponed = _PostponedRemovals(hook.file_backend)
        try:
            save(hook, *arguments, **options)
        finally:
            hook.file_backend = postponed.backend
        best = [getattr(hook, "best_ckpt_path", None), *getattr(hook, "best_ckpt_path_dict", {}).values()]
        for path in set(postponed.outdated) - {hook.last_ckpt, *best}:  # a new file may have an old one's name
            hook.file_backend.remove(path)

    return save_then_remove


def install() -> None:
    logger_hook.dump = _dump_metrics
    checkpoint_hook.open = atomic_open  # it opens only `last_checkpoint`, which a resume reads
    for name in ("_save_checkpoint_with_step", "_save_best_checkpoint"):
        setattr(CheckpointHook, name, _removing_last(getattr(CheckpointHook, name)))
