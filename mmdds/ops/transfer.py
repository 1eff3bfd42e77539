"""Host-to-device copies that do not wait for the device."""

import numpy as np
import torch
from torch import Tensor


def upload(values: Tensor | np.ndarray | list | tuple, device: torch.device) -> Tensor:
    """Copy host values to `device`. A plain `.to()` would first wait for all queued GPU work."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
