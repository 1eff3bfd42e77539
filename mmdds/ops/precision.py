"""Stepping out of mixed precision."""

import torch


def no_autocast(device: torch.device) -> torch.autocast:
    """A context in which operations keep their inputs' types."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", enabled=False)
