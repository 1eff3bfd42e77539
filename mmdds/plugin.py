"""Registers every component. Configs load it with `custom_imports = dict(imports=["mmdds.plugin"])`."""

import mmdds.stack  # isort: split

import mmdds.datasets.degraded_pairs
import mmdds.datasets.detection
import mmdds.datasets.paired
import mmdds.datasets.transforms.corruption
import mmdds.datasets.transforms.load_pair
import mmdds.datasets.transforms.rtdetr_augment
import mmdds.engine.cuda_graph_hook
import mmdds.engine.dds_hook
import mmdds.engine.guard_hook
import mmdds.engine.optimisation
import mmdds.engine.restore_transform
import mmdds.engine.teacher_preprocessor
import mmdds.evaluation.box_metrics
import mmdds.evaluation.dds_metric
import mmdds.evaluation.pair_metrics
import mmdds.evaluation.tiny_person
import mmdds.models.assigners.geoshape
import mmdds.models.backbones.presnet
import mmdds.models.backbones.vres
import mmdds.models.ddsrn
import mmdds.models.detectors.coxnet
import mmdds.models.detectors.rtdetr
import mmdds.models.heads.coxnet
import mmdds.models.heads.rtdetr
import mmdds.models.heads.vres
import mmdds.models.losses.negative_iou
import mmdds.models.losses.perceptual
import mmdds.models.necks.hybrid_encoder
import mmdds.models.restorer
import mmdds.stack.precision
import mmdds.weights  # noqa: F401
