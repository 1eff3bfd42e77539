"""Keeping Python's cycle collector out of work that only builds objects."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python's cycle collector would walk the growing heap of small records again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def preload(module: str) -> None:
    """Import a large library for the rest of the process. The collector skips its objects from then on, at exit too."""
    if module not in sys.modules:
        with collector_paused():
            import_module(module)
            gc.freeze()
