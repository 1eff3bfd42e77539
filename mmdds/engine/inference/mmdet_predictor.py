"""The predictor for MMDetection configs."""

import ctypes
import hashlib
import platform
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import torch
from mmdet.models import DETR, BaseDetector, DETRHead
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from mmdds.engine.config_edits import load_config, nested_dicts
from mmdds.engine.inference.fusion import fuse
from mmdds.engine.inference.predictor import Predictor
from mmdds.engine.inference.preprocessing import Preprocessing
from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike
from mmdds.models.heads.batched import BatchedHead
from mmdds.ops.boxes import centres_to_corners
from mmdds.ops.cuda_graph import Graphed
from mmdds.ops.detections import pad_detections, take_rows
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
        head = getattr(model, "bbox_head", None)
        self.head = head if isinstance(head, BatchedHead) else None
        self.is_detr = type(model) is DETR and type(head) is DETRHead and not model.bbox_head.loss_cls.use_sigmoid
        steps = tested_dataset(self.cfg)["pipeline"]
        self.thermal_window = steps[0].get("thermal_window")
        with DefaultScope.overwrite_default_scope("mmdet"):
            self.prepare = Preprocessing(steps, model.data_preprocessor, self.channels, classes)
        # DETR is decoded without masks here, so it must not have been padded.
        self.is_detr &= self.prepare.batched and getattr(model.data_preprocessor, "pad_size_divisor", 1) == 1
        own_decoding = self.is_detr or self.head is not None
        self.half = precision == "float16" or (precision == "auto" and own_decoding and self.device.type == "cuda")
        self.identity = repr((weights_digest(model), self.cfg.model, steps, self.half, batch_size))

        self.model = model.to(self.device)
        if self.device.type == "cpu":
            _keep_freed_memory()
        for name, part in model.named_children():
            # Boxes need more than float16's three digits, so stock heads stay in float32.
            if self.head is not None or name in ("backbone", "neck") or (self.is_detr and name != "bbox_head"):
                setattr(model, name, fuse(part, torch.float16 if self.half else torch.float32))
        self.graphed = Graphed(self.candidates)
        if self.head is None and not self.is_detr:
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
        if self.head is None and not self.is_detr:
            return self._stock_detect(inputs, samples or [DetDataSample(metainfo=shared.metainfo) for _ in images])
        # Stock DETR builds its position table with host values, which a graph cannot capture.
        small = self.head is not None and inputs[:, 0].numel() <= _MOST_GRAPHED_PIXELS
        detections = self.graphed(inputs) if small else self.candidates(inputs)
        facts = [[*sample.img_shape[:2], *sample.get("scale_factor", (1, 1))] for sample in samples or [shared]]
        shapes, factors = upload(torch.tensor(facts, dtype=torch.float32), self.device).chunk(2, 1)
        if self.head is not None:
            detections = self.head.select(detections, shapes)
        detections[..., :4] /= factors.repeat(1, 2)[:, None]
        return detections

    def candidates(self, inputs: Tensor) -> Tensor:
        with self._autocast():
            features = self.model.extract_feat(inputs)
            if self.head is not None:
                return self.head.candidates(features, inputs.shape[2:])
            shape = tuple(inputs.shape[2:])
            sample = DetDataSample(metainfo=dict(batch_input_shape=shape, img_shape=shape))
            hidden = self.model.forward_transformer(features, [sample])["hidden_states"][-1]
        logits, boxes = self.model.bbox_head(hidden.float())
        scores, labels = logits.softmax(-1)[..., :-1].max(-1, keepdim=True)
        corners = centres_to_corners(boxes).clamp_(0, 1) * upload([shape[1], shape[0]] * 2, self.device)
        best = scores[..., 0].argsort(dim=1, descending=True)[:, : self.model.test_cfg.get("max_per_img")]
        return take_rows(torch.cat([corners, scores, labels], 2), best)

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
