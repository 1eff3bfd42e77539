"""COXNet (Peng et al., 2026) with thermal detail selection."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.data_preprocessors import DetDataPreprocessor
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmdds.errors import InputError, check_choice
from mmdds.models.detectors.graphable import GraphableDetector
from mmdds.models.fusion.clfm import CLFM
from mmdds.models.fusion.dasr import AdaptiveAlignment, ScaleRefinement
from mmdds.models.fusion.level import LevelFusion
from mmdds.models.fusion.tds import TDS
from mmdds.models.heads.batched import Targets
from mmdds.models.losses.coxnet import fusion_kl_loss, relevance_loss
from mmdds.ops.channels import swap_red_and_blue
from mmdds.ops.precision import no_autocast


@MODELS.register_module()
class PairDataPreprocessor(DetDataPreprocessor):
    """Normalises each image of a pair by its own statistics, given in RGB order. The channels stay in BGR order."""

    def __init__(
        self, mean: Sequence[float], std: Sequence[float], thermal_mean: float, thermal_std: float, **base: Any
    ) -> None:
        super().__init__(mean=[0], std=[1], **base)
        self.mean = torch.tensor([*mean[::-1], *[thermal_mean] * 3], dtype=torch.float32).view(6, 1, 1)
        self.std = torch.tensor([*std[::-1], *[thermal_std] * 3], dtype=torch.float32).view(6, 1, 1)


@MODELS.register_module()
class COXNet(GraphableDetector):
    """Takes [B, 6, H, W] of any size: a visible image and its thermal mate. `backbone` and `neck` are the visible ones.

    Args:
        offset_kernels: the alignment's kernel size on each level.
        aam_align_corners: True as published; with False, a zero offset leaves the maps as they are.
        share_stem_norm: both streams use the visible backbone's first BatchNorm, as published.
        clfm_mode: "up_new" for the baseline, "up_tdr" for TDS on `tdr_levels`.
        tdr_loss_weight, tdr_hm_min_sigma: of the relevance map's loss, and of its target in band cells.
        tdr_knockout: erase TDS at test time.
    """

    input_channels = 6

    def __init__(
        self,
        thermal_backbone: dict,
        thermal_neck: dict,
        offset_kernels: Sequence[int] = (9, 7, 5, 3),
        wavelet: str = "haar",
        aam_align_corners: bool = True,
        share_stem_norm: bool = True,
        kl_loss_weight: float = 0.1,
        clfm_mode: str = "up_new",
        tdr_levels: Sequence[int] | int = (0,),
        tdr_loss_weight: float = 0.0,
        tdr_hm_min_sigma: float = 1.0,
        tdr_knockout: bool = False,
        **single_stage: Any,
    ) -> None:
        super().__init__(**single_stage)
        check_choice("clfm_mode", clfm_mode, ("up_new", "up_tdr"))
        levels = [] if clfm_mode == "up_new" else [tdr_levels] if isinstance(tdr_levels, int) else list(tdr_levels)
        for level in levels:
            check_choice("level in tdr_levels:", level, range(len(offset_kernels)))
        if tdr_hm_min_sigma <= 0 or (not levels and (tdr_knockout or tdr_loss_weight)):
            raise InputError("the tdr_ options need clfm_mode='up_tdr', a level, and a tdr_hm_min_sigma above 0")
        self.kl_loss_weight, self.tdr_loss_weight, self.tdr_hm_min_sigma = (
            kl_loss_weight,
            tdr_loss_weight,
            tdr_hm_min_sigma,
        )
        self.thermal_backbone, self.thermal_neck = MODELS.build(thermal_backbone), MODELS.build(thermal_neck)
        if share_stem_norm:
            setattr(self.thermal_backbone, self.backbone.norm1_name, self.backbone.norm1)
        channels = self.thermal_neck.out_channels
        self.fusion = nn.ModuleList(
            LevelFusion(
                CLFM(channels, wavelet),
                TDS(channels, wavelet, tdr_knockout) if level in levels else None,
                AdaptiveAlignment(channels, kernel, aam_align_corners),
                ScaleRefinement(channels),
            )
            for level, kernel in enumerate(offset_kernels)
        )
        self.to(memory_format=torch.channels_last)

    def fuse_streams(self, images: Tensor) -> tuple[list[Tensor], Sequence[Tensor], list[Tensor]]:
        """The fused maps, the thermal maps as they came from the neck, and the relevance maps."""
        if images.shape[1] != self.input_channels:
            raise InputError("COXNet needs a visible image and its thermal mate; load them with LoadImagePairFromFile")
        visible, thermal = (
            part.contiguous(memory_format=torch.channels_last) for part in swap_red_and_blue(images).chunk(2, 1)
        )
        visible, thermal = self.neck(self.backbone(visible)), self.thermal_neck(self.thermal_backbone(thermal))
        levels = [fuse(*maps) for fuse, *maps in zip(self.fusion, visible, thermal, strict=True)]
        return [fused for fused, _ in levels], list(thermal), [one for _, relevance in levels for one in relevance]

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.fuse_streams(batch_inputs)[0])

    def network(self, images: Tensor, *extra: Tensor) -> tuple[Tensor, ...]:
        fused, thermal, relevance = self.fuse_streams(images)
        return *self.bbox_head(fused), *fused, *thermal, *relevance

    def loss(self, batch_inputs: Tensor, batch_data_samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        return self.loss_by_outputs(self.run_network(batch_inputs), batch_data_samples)

    def loss_by_outputs(self, outputs: Sequence[Tensor], samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        count, maps = len(self.fusion), outputs[3:]
        fused, thermal, relevance = maps[:count], maps[count : 2 * count], maps[2 * count :]
        targets = Targets.gather(samples, fused[0].device)
        objects = targets.boxes, targets.used, samples[0].batch_input_shape
        with no_autocast(fused[0].device):
            losses = self.bbox_head.loss_by_outputs(outputs[:3], fused, targets, samples)
            if self.kl_loss_weight:
                terms = [fusion_kl_loss(one, raw, *objects) for one, raw in zip(fused, thermal, strict=True)]
                losses["wf_loss"] = self.kl_loss_weight * torch.stack(terms).sum()
            if self.tdr_loss_weight:
                terms = [relevance_loss(one, *objects, self.tdr_hm_min_sigma) for one in relevance]
                losses["tdr_loss"] = self.tdr_loss_weight * torch.stack(terms).mean()
        return losses
