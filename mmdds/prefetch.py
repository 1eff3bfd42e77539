"""Doing host work ahead of, and behind, the loop that feeds the device."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int, depth: int = 0) -> Iterator[Result]:
    """`map` on threads, in order, with at most `workers + depth` results waiting, so that memory stays flat."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers + depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
