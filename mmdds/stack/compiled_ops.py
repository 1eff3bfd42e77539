"""Stand-ins for the compiled `mmcv._ext` module, which mmcv-lite lacks.

The signatures are those that `mmcv.ops` calls; results go into the tensors that it passes.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from mmdds.errors import InputError

_AVERAGE_POOLING = 1


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    corners = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1) if offset else boxes
    return torchvision.ops.nms(corners.float(), scores.float(), iou_threshold)


def roi_align_forward(
    features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, pool_mode: int, **grid: Any
) -> None:
    if pool_mode != _AVERAGE_POOLING:
        _unavailable("roi_align with pool_mode='max'")()
    scale, ratio, aligned = grid["spatial_scale"], grid["sampling_ratio"], grid["aligned"]
    output.copy_(torchvision.ops.roi_align(features.float(), rois.float(), output.shape[2:], scale, ratio, aligned))


def roi_align_backward(
    gradient: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, output: Tensor, **grid: Any
) -> None:
    def forward(features: Tensor) -> Tensor:
        scale, ratio, aligned = grid["spatial_scale"], grid["sampling_ratio"], grid["aligned"]
        return torchvision.ops.roi_align(features, rois.float(), gradient.shape[2:], scale, ratio, aligned)

    # The operation is linear, so its gradient is the same at any input.
    _write_gradients(forward, [output], gradient, [output])


def _focal_loss(logits: Tensor, labels: Tensor, class_weights: Tensor, gamma: float, alpha: float) -> Tensor:
    targets = (labels[:, None] == torch.arange(logits.shape[1], device=logits.device)).float()
    loss = torchvision.ops.sigmoid_focal_loss(logits.float(), targets, alpha, gamma)
    return loss * class_weights[labels, None] if class_weights.numel() else loss


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(logits, labels, class_weights, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    _write_gradients(
        lambda x: _focal_loss(x, labels, class_weights, gamma, alpha), [logits], torch.ones_like(logits), [output]
    )


def ms_deform_attn_forward(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor, im2col_step: int
) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(value, shapes.tolist(), locations, weights).to(value.dtype)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    gradient: Tensor,
    *outputs: Tensor,
    im2col_step: int,
) -> None:
    def forward(value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
        return ms_deform_attn_forward(value, shapes, starts, locations, weights, im2col_step)

    _write_gradients(forward, [value, locations, weights], gradient, list(outputs))


def _write_gradients(
    forward: Callable[..., Tensor], inputs: list[Tensor], upstream: Tensor, into: list[Tensor]
) -> None:
    with torch.enable_grad():
        leaves = [tensor.detach().float().requires_grad_() for tensor in inputs]
        gradients = torch.autograd.grad(forward(*leaves), leaves, upstream.float())
    for output, gradient in zip(into, gradients, strict=True):
        output.copy_(gradient)


def _unavailable(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            f"this model needs mmcv's compiled op {name}. Replace mmcv-lite with a build for your PyTorch: "
            "pip uninstall mmcv-lite && mim install mmcv==2.1.0"
        )

    return refuse


_PROVIDED: tuple[Callable[..., Any], ...] = (
    nms,
    roi_align_forward,
    roi_align_backward,
    sigmoid_focal_loss_forward,
    sigmoid_focal_loss_backward,
    ms_deform_attn_forward,
    ms_deform_attn_backward,
)


def install() -> None:
    if "mmcv._ext" in sys.modules or find_spec("mmcv._ext") is not None:
        return
    module = module_from_spec(ModuleSpec("mmcv._ext", None))
    vars(module).update({op.__name__: op for op in _PROVIDED}, __getattr__=_unavailable)
    sys.modules["mmcv._ext"] = module
