"""Optimiser groups and weight averaging that take a few kernels a step, where MMEngine's take several a tensor."""

import math
from typing import Any

import torch
from mmdet.models.layers import ExpMomentumEMA
from mmdet.registry import MODELS, OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from mmdds.errors import check_choice

_NORMS = (nn.modules.batchnorm._BatchNorm, nn.LayerNorm, nn.GroupNorm)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedOptimWrapperConstructor:
    """Builds at most four parameter groups, with a fused optimiser step on a GPU.

    `paramwise_cfg` takes `backbone_lr_mult`, `norm_decay_mult`, and `bias_decay_mult` for biases outside the backbone.
    """

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        self.wrapper, self.rules = dict(optim_wrapper_cfg), paramwise_cfg or {}
        for key in self.rules:
            check_choice("paramwise_cfg key", key, ("backbone_lr_mult", "norm_decay_mult", "bias_decay_mult"))

    def __call__(self, model: nn.Module) -> OptimWrapper:
        model, settings = getattr(model, "module", model), dict(self.wrapper["optimizer"])
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in model.named_parameters():
            in_backbone, owner = name.startswith("backbone."), model.get_submodule(name.rpartition(".")[0])
            rate = self.rules.get("backbone_lr_mult", 1) if in_backbone else 1
            decay = self.rules.get("bias_decay_mult", 1) if name.endswith("bias") and not in_backbone else 1
            if parameter.requires_grad:
                groups.setdefault(
                    (rate, self.rules.get("norm_decay_mult", 1) if isinstance(owner, _NORMS) else decay), []
                ).append(parameter)
        params = [
            dict(params=members, lr=settings["lr"] * rate, weight_decay=settings.get("weight_decay", 0) * decay)
            for (rate, decay), members in groups.items()
        ]
        if settings["type"] in ("Adam", "AdamW") and next(model.parameters()).is_cuda:
            settings.setdefault("fused", True)
        optimizer = OPTIMIZERS.build(dict(settings, params=params))
        return OPTIM_WRAPPERS.build({"type": "OptimWrapper", **self.wrapper, "optimizer": optimizer})


@MODELS.register_module()
class BatchedEMA(ExpMomentumEMA):
    """`ExpMomentumEMA` over parameters and buffers, with all tensors updated together."""

    def __init__(self, model: nn.Module, momentum: float = 1e-4, gamma: int = 2000, **others: Any) -> None:
        super().__init__(model, momentum, gamma, update_buffers=True, **others)
        self.pairs: list[list[Tensor]] = []

    def update_parameters(self, model: nn.Module) -> None:
        steps = int(self.steps)
        if steps == 0:
            super().update_parameters(model)
            return
        if not self.pairs:
            names = [name for name, tensor in self.avg_parameters.items() if tensor.is_floating_point()]
            self.pairs = [[state[name] for name in names] for state in (self.avg_parameters, model.state_dict())]
        if steps % self.interval == 0:
            weight = (1 - self.momentum) * math.exp(-(1 + steps) / self.gamma) + self.momentum
            torch._foreach_lerp_(self.pairs[0], self.pairs[1], weight)
        self.steps += 1
