"""Finishing DDSRN's pairs on the device."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmdds.ddsrn.pairs import mix_regions
from mmdds.engine.teacher import Teacher


@MODELS.register_module()
class TeacherPreprocessor(BaseDataPreprocessor):
    """Adds `degraded` to each group, and asks the teacher for `detections` and `dds` if no label file gave them.

    The teacher is loaded only when it is first needed, and is no part of the model's checkpoint.
    """

    def __init__(self, teachers: Sequence[dict | str | Callable] = ()) -> None:
        super().__init__(non_blocking=True)
        self.members = teachers

    @cached_property
    def teacher(self) -> Teacher:
        return Teacher(self.members, torch.device(self.device))

    def forward(self, data: dict, training: bool = False) -> dict:
        groups = []
        for given in data["groups"]:
            group = {key: self.cast_data(value) if isinstance(value, Tensor) else value for key, value in given.items()}
            seeds = [recipe.seed for recipe in group["recipes"]]
            if "dds" not in group:
                group["detections"], group["dds"] = self.teacher.label(group["clean"], group["corrupted"], seeds)
            groups.append(
                dict(group, degraded=mix_regions(group["clean"], group["corrupted"], group["detections"], seeds))
            )
        return dict(groups=groups)
