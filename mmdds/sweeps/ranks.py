"""Sharing work between the processes that torchrun starts. They exchange only small objects, over gloo."""

import os
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from mmdds.process_group import start_gloo


class Ranks:
    def __init__(self) -> None:
        patience = timedelta(days=7)  # one rank may have resumed with far more left to do than another
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            start_gloo(patience)
        self.index, self.count = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        self.group: Any = dist.new_group(backend="gloo", timeout=patience) if self.count > 1 else None

    def gather(self, value: Any) -> list:
        """Every rank's value, on every rank. It also waits for them all."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, self.group)
        return values
