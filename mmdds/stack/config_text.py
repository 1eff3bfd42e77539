"""MMEngine has yapf lay out the same config three times as a run starts, and again for every checkpoint."""

import json
from functools import lru_cache
from typing import Any

from mmengine.config import config
from mmengine.config.config import FormatCode


@lru_cache(maxsize=4)
def _formatted(text: str, options: str) -> tuple[str, bool]:
    return FormatCode(text, **json.loads(options))


def format_once(text: str, **options: Any) -> tuple[str, bool]:
    return _formatted(text, json.dumps(options))


def install() -> None:
    config.FormatCode = format_once
