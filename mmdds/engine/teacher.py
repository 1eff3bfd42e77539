"""The detectors whose DDS DDSRN learns."""

import pkgutil
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mmdds.ddsrn.pairs import mix_regions
from mmdds.engine.inference import Predictor, build_predictor
from mmdds.errors import InputError
from mmdds.ops.channels import same_images
from mmdds.ops.dds import SCORE_THRESHOLD, dds_score
from mmdds.ops.detections import UNUSED, best_first, suppress
from mmdds.ops.transfer import upload

_FUSION_IOU = 0.65


def _build_member(member: dict | str | Callable, device: torch.device) -> Predictor:
    options: dict = dict(member) if isinstance(member, dict) else {"config": member}
    if "function" not in options:
        return build_predictor(options.pop("config"), device=device, **options)
    name = options.pop("function")
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the teacher {name}: {error}") from error
    return build_predictor(function, device=device, **{"model_id": name, **options})


class Teacher:
    """Several detectors, fused by class-aware NMS. Their classes are matched by name.

    Each member is `dict(config=..., checkpoint=...)`, `dict(function="module:name", classes=[...])` or a callable.
    """

    def __init__(self, members: Sequence[dict | str | Callable], device: torch.device) -> None:
        if not members:
            raise InputError("DDSRN needs a teacher, or data sets with a label_file")
        self.predictors = [_build_member(member, device) for member in members]
        self.identity = [predictor.identity for predictor in self.predictors]
        named = [predictor.classes or [] for predictor in self.predictors]
        if any(named) and not all(named):
            raise InputError("teachers are fused by class name, so each callable needs its `classes`")
        classes = list(dict.fromkeys(name for names in named for name in names))
        self.labels = [upload([float(classes.index(name)) for name in names], device) for names in named]

    def detect(self, images: Tensor) -> Tensor:
        parts = []
        for predictor, labels in zip(self.predictors, self.labels, strict=True):
            found = best_first(predictor(images), SCORE_THRESHOLD)
            if len(labels):
                found[..., 5] = labels[found[..., 5].long()]
            parts.append(found)
        fused = torch.cat(parts, 1)
        return suppress(fused, _FUSION_IOU, fused.shape[1]) if len(parts) > 1 else fused

    @torch.no_grad()
    def label(self, clean: Tensor, corrupted: Tensor, seeds: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The clean images' detections, and the DDS of each pair as `mix_regions` makes it from them."""
        reference = self.detect(clean)
        # Whole-pixel boxes give the same regions after a trip through a label file.
        detections = F.pad(reference, (0, 0, 0, int(reference.shape[1] == 0)), value=UNUSED).clone()
        detections[..., :4] = detections[..., :4].round()
        degraded = mix_regions(clean, corrupted, detections, seeds)
        return detections, dds_score(reference, self.detect(degraded)) * ~same_images(clean, degraded)
