"""The error for anything that a user can put right."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A bad file, option or argument. Commands print its message and no traceback."""


def check_choice(kind: str, value: object, choices: Collection) -> None:
    """Refuse a value that is not among the choices, suggesting the nearest."""
    if value in choices:
        return
    names = [str(choice) for choice in choices]
    close = get_close_matches(value, names, n=1) if isinstance(value, str) and value not in names else []
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {first_few(names, 24)}"
    raise InputError(f"unknown {kind} {value!r}; {hint}")


def first_few(items: Iterable[object], limit: int = 3) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
