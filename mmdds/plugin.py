"""Registers every component. Configs load it with `custom_imports = dict(imports=["mmdds.plugin"])`."""

import mmdds.stack  # isort: split

import mmdds.datasets.detection
import mmdds.datasets.transforms.corruption
import mmdds.engine.dds_hook
import mmdds.engine.guard_hook
import mmdds.evaluation.box_metrics
import mmdds.evaluation.dds_metric
import mmdds.models.backbones.vres
import mmdds.models.heads.vres
import mmdds.models.losses.negative_iou
import mmdds.stack.precision
import mmdds.weights  # noqa: F401
