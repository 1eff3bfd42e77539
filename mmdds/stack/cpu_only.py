"""Running configs that assume a GPU on a machine without one."""

import torch
from mmengine.config import Config

from mmdds.process_group import start_gloo


def adapt(cfg: Config) -> None:
    if torch.cuda.is_available():
        return
    if (cfg.get("optim_wrapper") or {}).get("type") == "AmpOptimWrapper":
        cfg.optim_wrapper.type = "AutoAmpOptimWrapper"
        cfg.optim_wrapper.pop("dtype", None)
    if cfg.launcher == "pytorch":
        # MMEngine's own start-up selects a CUDA device; it leaves a running process group alone.
        start_gloo()
        cfg.pop("sync_bn", None)
        unused = cfg.get("find_unused_parameters", False)
        cfg.setdefault("model_wrapper_cfg", dict(broadcast_buffers=False, find_unused_parameters=unused))
        cfg.model_wrapper_cfg["device_ids"] = None
