"""DDSRN as a loss for restoration."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from mmdds.ddsrn.checkpoint import load_tuned_ddsrn
from mmdds.ddsrn.network import MIN_SIDE, PIXELS_PER_PASS, DDSRNNetwork, resize
from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.ops.precision import no_autocast
from mmdds.ops.triton_support import can_compile


def feature_distance(network: DDSRNNetwork, restored: Tensor, reference: Tensor) -> Tensor:
    """The distance between normalised features, weighted towards where degradation is predicted to matter."""
    features = network.encoder(restored)
    with torch.no_grad():
        targets = network.encoder(reference)
        _, degradation, logits = network.compare(targets, features)
        emphasis = 2 * degradation * logits.clamp(min=0.1)
    terms = []
    for found, wanted in zip(features, targets, strict=True):
        gap = F.smooth_l1_loss(F.normalize(found.float()), F.normalize(wanted.float()), reduction="none", beta=0.1)
        terms.append((gap * (1 + resize(emphasis, gap.shape[2:]))).mean())
    return torch.stack(terms).sum()


@cache
def _compiled_distance() -> Any:
    return torch.compile(feature_distance)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, loss: Tensor, gradient: Tensor) -> Tensor:
        ctx.save_for_backward(gradient)
        return loss.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * upstream, None, None


class DDSRNFeatureLoss(nn.Module):
    """A task-driven loss between RGB batches [B, 3, H, W] in [0, 1], with sides from 32.

    The frozen network is kept outside the module tree, so a parent's `train`, `requires_grad_`, `apply`, `half` and
    `state_dict` never reach it; it follows the images to their device. The gradient is computed along with the
    value, a few images at a time, so no activations outlive the call.

    Args:
        model_path: the authors' best_model.pt, or a checkpoint of ours.
        half: use float16 on a GPU, with a loss scale of its own.
        compile: use `torch.compile` on a GPU. The first call at a size is then slow.
        check_range: refuse images that are plainly not in [0, 1]. It costs one wait for the device.
    """

    network: DDSRNNetwork

    def __init__(
        self,
        model_path: PathLike | None = None,
        device: str | torch.device | None = None,
        loss_weight: float = 1.0,
        half: bool = True,
        compile: bool = True,
        check_range: bool = True,
    ) -> None:
        super().__init__()
        if not model_path:
            raise InputError("DDSRNFeatureLoss needs a model_path: with random weights it would measure nothing")
        vars(self)["network"] = load_tuned_ddsrn(model_path, device or "cpu")
        self.loss_weight, self.use_half, self.use_compile, self.check_range = loss_weight, half, compile, check_range
        self.eval()

    def train(self, mode: bool = True) -> "DDSRNFeatureLoss":
        return super().train(False)

    def forward(self, restored: Tensor, reference: Tensor) -> Tensor:
        _check_pair(restored, reference, self.check_range)
        if next(self.network.parameters()).device != restored.device:
            with torch.inference_mode(False):
                self.network.to(restored.device)
        kind, pixels = "cuda" if restored.is_cuda else "cpu", restored.shape[2:].numel()
        half, learning = self.use_half and restored.is_cuda, restored.requires_grad and torch.is_grad_enabled()
        distance = _compiled_distance() if self.use_compile and learning and can_compile(restored) else feature_distance
        passes = -(-len(restored) // max(1, PIXELS_PER_PASS[kind] // pixels))
        losses, gradients = [], []
        for images, targets in zip(
            *(batch.detach().float().tensor_split(passes) for batch in (restored, reference)), strict=True
        ):
            images, share = images.detach().requires_grad_(learning), self.loss_weight * len(images) / len(restored)
            with torch.autocast(kind, torch.float16 if half else None, half):
                loss = distance(self.network, images, targets)
            losses.append(loss.detach() * share)
            if learning:
                # The gradient of a mean over so many elements would vanish in float16.
                scale = len(images) * pixels / 2
                with no_autocast(images.device):
                    (gradient,) = torch.autograd.grad(loss * scale, images)
                gradients.append(gradient.nan_to_num_(0, 0, 0) * (share / scale))
        total = torch.stack(losses).sum()
        return _KnownGradient.apply(restored, total, torch.cat(gradients)) if learning else total


def _check_pair(restored: Tensor, reference: Tensor, check_range: bool) -> None:
    if restored.shape != reference.shape or restored.ndim != 4 or restored.shape[1] != 3 or not len(restored):
        raise InputError(f"both images must be [B, 3, H, W], not {list(restored.shape)} and {list(reference.shape)}")
    if min(restored.shape[2:]) < MIN_SIDE or not (restored.is_floating_point() and reference.is_floating_point()):
        raise InputError(
            f"images must be floats with sides from {MIN_SIDE}, not {restored.dtype} {list(restored.shape)}"
        )
    if check_range:
        # A restorer may overshoot here and there; a wrong scale puts much of the image far out.
        far_out = ((restored < -0.5) | (restored > 2)).float().mean() > 0.15
        faults = torch.stack([(reference.amin() < -0.25) | (reference.amax() > 1.25), far_out]).tolist()
        for name, images, is_wrong in zip(("reference", "restored"), (reference, restored), faults, strict=True):
            if is_wrong:
                raise InputError(f"{name} must be in [0, 1], but runs from {images.min():.3g} to {images.max():.3g}")
