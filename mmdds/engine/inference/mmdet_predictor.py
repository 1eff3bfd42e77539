"""The predictor for MMDetection configs."""

import ctypes
import hashlib
import platform
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import torch
from mmdet.models import BaseDetector
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmdds.engine.config_edits import load_config, nested_dicts
from mmdds.engine.inference.detr import DETRDecoder
from mmdds.engine.inference.fusion import fuse
from mmdds.engine.inference.predictor import Predictor
from mmdds.engine.inference.preprocessing import Preprocessing
from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike
from mmdds.models.heads.batched import BatchedHead
from mmdds.ops.cuda_graph import Graphed
from mmdds.ops.detections import pad_detections
from mmdds.ops.precision import no_autocast
from mmdds.ops.transfer import upload
from mmdds.stack.checkpoints import load_from_mmdds
from mmdds.weights.fit import load_strictly

PRECISIONS = ("auto", "float32", "float16")
_INPUT_PIXELS_PER_BATCH = {"cpu": 1 << 19, "cuda": 1 << 25}
_GPU_BYTES_PER_INPUT_PIXEL = 600
# Past this, the GPU takes longer to run the kernels than Python takes to launch them.
_MOST_GRAPHED_PIXELS = 1 << 24


def tested_dataset(cfg: Config) -> dict:
    """The innermost test data set that has a pipeline."""
    found = [node for node in nested_dicts(cfg.get("test_dataloader")) if node.get("pipeline")]
    if not found:
        raise InputError(f"{cfg.filename}: the config has no test pipeline")
    return found[0]


def load_model(cfg: Config, checkpoint: PathLike | None) -> tuple[BaseDetector, list[str]]:
    """The model in eval mode, with its weights loaded strictly, and its class names."""
    source = str(checkpoint or cfg.get("default_checkpoint") or "")
    if not source:
        raise InputError(f"{cfg.filename} has no default checkpoint; give one")
    state = load_from_mmdds(source)
    classes = state.get("meta", {}).get("dataset_meta", {}).get("classes")
    with DefaultScope.overwrite_default_scope("mmdet"), torch.random.fork_rng(devices=[]):
        model = revert_sync_batchnorm(MODELS.build(deepcopy(cfg.model))).eval()
        if not classes and "test_dataloader" in cfg:
            classes = DATASETS.build(dict(deepcopy(tested_dataset(cfg)), lazy_init=True)).metainfo.get("classes")
    load_strictly(model, state, source)
    return model.requires_grad_(False), list(classes or [])


def weights_digest(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for value in model.state_dict().values():
        digest.update(value.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting its pages in again costs a seventh of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_max = ctypes.CDLL(None), -1, -4
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 1 << 29)


class MMDetPredictor(Predictor):
    """Runs a detector with fused layers, on batches that are prepared and decoded on the device where possible.

    `precision="auto"` is float16 on a GPU for DETR and for mmdds's own detectors, and float32 otherwise.
    """

    def __init__(
        self,
        config: PathLike | Config,
        checkpoint: PathLike | None,
        device: str | torch.device | None,
        precision: str,
        batch_size: int | None,
        cfg_options: dict | None,
    ) -> None:
        super().__init__(device, batch_size)
        check_choice("precision", precision, PRECISIONS)
        self.cfg = load_config(config, cfg_options)
        self.name = Path(self.cfg.filename or "model").stem
        model, classes = load_model(self.cfg, checkpoint)
        self.classes, self.channels = classes or None, getattr(model, "input_channels", 3)
        steps = tested_dataset(self.cfg)["pipeline"]
        self.thermal_window = steps[0].get("thermal_window")
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.prepare = Preprocessing(steps, model.data_preprocessor, self.channels, classes)
        self.head: BatchedHead | DETRDecoder | None = None
        # Boxes need more than float16's three digits, so stock heads stay in float32.
        parts, fusable = dict(model.named_children()), {"backbone", "neck"}
        if isinstance(getattr(model, "bbox_head", None), BatchedHead):
            self.head, fusable = model.bbox_head, set(parts)
        elif self.prepare.batched and DETRDecoder.suits(model):
            self.head, fusable = DETRDecoder(model), set(parts) - {"bbox_head"}
        suits_half = self.head is not None and self.device.type == "cuda"
        self.half = precision == "float16" or (precision == "auto" and suits_half)
        self.identity = repr((weights_digest(model), self.cfg.model, steps, self.half, batch_size))

        self.model = model.to(self.device)
        if self.device.type == "cpu":
            _keep_freed_memory()
        for name, part in parts.items():
            if name in fusable:
                setattr(model, name, fuse(part, torch.float16 if self.half else torch.float32))
        self.graphed = Graphed(self.candidates)
        if self.head is None:
            self._extract_features, model.extract_feat = model.extract_feat, self._float_features

    def batch_size(self, height: int, width: int) -> int:
        budget = _INPUT_PIXELS_PER_BATCH.get(self.device.type, _INPUT_PIXELS_PER_BATCH["cpu"])
        if self.device.type == "cuda":
            memory = torch.cuda.get_device_properties(self.device).total_memory
            budget = min(budget, memory // _GPU_BYTES_PER_INPUT_PIXEL) // (1 if self.half else 2)
        rows, columns = self.prepare.geometry(height, width).padded
        return self.fixed_batch_size or min(max(budget // max(rows * columns, height * width // 4), 1), 512)

    def detect(self, images: Tensor) -> Tensor:
        inputs, samples = self.prepare(images)
        shared = self.prepare.geometry(*images.shape[2:]).sample
        if self.head is None:
            return self._stock_detect(inputs, samples or [DetDataSample(metainfo=shared.metainfo) for _ in images])
        # Stock DETR builds its position table with host values, which a graph cannot capture.
        small = isinstance(self.head, BatchedHead) and inputs[:, 0].numel() <= _MOST_GRAPHED_PIXELS
        detections = self.graphed(inputs) if small else self.candidates(inputs)
        facts = [[*sample.img_shape[:2], *sample.get("scale_factor", (1, 1))] for sample in samples or [shared]]
        shapes, factors = upload(torch.tensor(facts, dtype=torch.float32), self.device).chunk(2, 1)
        detections = self.head.select(detections, shapes)
        detections[..., :4] /= factors.repeat(1, 2)[:, None]
        return detections

    def candidates(self, inputs: Tensor) -> Tensor:
        assert self.head is not None
        with self._autocast():
            return self.head.candidates(self.model.extract_feat(inputs), inputs.shape[2:])

    def _autocast(self) -> torch.autocast:
        if not self.half:
            return no_autocast(self.device)
        return torch.autocast(self.device.type, torch.float16, cache_enabled=False)

    def _float_features(self, inputs: Tensor) -> Sequence[Tensor]:
        """Stock heads and ops expect contiguous float32."""
        with self._autocast():
            features = tuple(feature.float().contiguous() for feature in self._extract_features(inputs))
        if not sum(feature.sum() for feature in features).isfinite():  # type: ignore[union-attr]
            raise InputError(f"{self.name} gives non-finite features" + "; try float32 precision" * self.half)
        return features

    def _stock_detect(self, inputs: Tensor, samples: list[DetDataSample]) -> Tensor:
        found = [sample.pred_instances for sample in self.model.predict(inputs, samples)]
        return pad_detections([torch.cat([f.bboxes, f.scores[:, None], f.labels[:, None]], 1) for f in found])
