"""Exporting a detector to ONNX."""

import json
import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from mmdet.models import BaseDetector
from mmengine.config import Config
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from mmdds.engine.inference.mmdet_predictor import load_model, tested_dataset
from mmdds.errors import InputError
from mmdds.files import PathLike, write_bytes
from mmdds.models.heads.batched import BatchedHead
from mmdds.ops.channels import swap_red_and_blue

FORMAT_VERSION = 1


class _Exported(nn.Module):
    def __init__(self, model: BaseDetector) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        preprocessor = self.model.data_preprocessor
        images = images if preprocessor._channel_conversion else swap_red_and_blue(images)
        if preprocessor._enable_normalize:
            images = (images - preprocessor.mean) / preprocessor.std
        found = self.model.bbox_head.candidates(self.model.extract_feat(images), images.shape[2:])
        return found[..., :4], found[..., 4], found[..., 5].long()


def export_onnx(cfg: Config, checkpoint: PathLike | None, out: PathLike, size: Sequence[int] | None = None) -> dict:
    """Write a model with a dynamic batch, and return the contract that is stored in it under the key "mmdds".

    The file is kept only if onnxruntime reproduces PyTorch's outputs at two batch sizes that it was not traced with.
    """
    import onnx

    if TorchVersion(torch.__version__) < "2.6":
        raise InputError(f"exporting needs torch 2.6 or later, not {torch.__version__}")
    model, classes = load_model(cfg, checkpoint)
    if not isinstance(getattr(model, "bbox_head", None), BatchedHead) or getattr(model, "input_channels", 3) != 3:
        raise InputError(f"{cfg.filename}: only RT-DETR and VRes can be exported")
    resize: dict = next((step for step in tested_dataset(cfg)["pipeline"] if step.get("scale")), {})
    if not size and (not resize or resize.get("keep_ratio")):
        raise InputError(f"{cfg.filename}: the test pipeline has no fixed size; give --size")
    width, height = size or resize["scale"]
    contract = dict(
        format_version=FORMAT_VERSION,
        input=f"images: float32 [batch, 3, {height}, {width}], RGB from 0 to 255",
        resize=f"stretch with {'Pillow' if resize.get('backend') == 'pillow' else 'OpenCV'}'s bilinear filter",
        outputs="boxes [batch, N, 4] as (x1, y1, x2, y2) in input pixels, scores [batch, N], labels [batch, N]",
        still_to_apply={key: value for key, value in model.bbox_head.test_cfg.items() if key in ("score_thr", "nms")},
        classes=classes,
    )
    network = _Exported(model).eval()
    images = torch.rand(3, 3, height, width, generator=torch.Generator().manual_seed(0)) * 255
    network(images[:1])  # a size that the model refuses is reported here, and not by the exporter
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        names: dict = dict(input_names=["images"], output_names=["boxes", "scores", "labels"])
        program = torch.onnx.export(
            network, (images[:2].clone(),), dynamo=True, dynamic_shapes=({0: "batch"},), verbose=False, **names
        )  # type: ignore[arg-type]
    assert program is not None
    proto = program.model_proto
    onnx.helper.set_model_props(proto, {"mmdds": json.dumps(contract)})
    for node in proto.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the exporting machine
    content = proto.SerializeToString()
    _verify(content, network, images)
    write_bytes(out, content)
    return contract


def _verify(content: bytes, network: nn.Module, images: Tensor) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for batch in (images[:1], images):
        ours, theirs = (
            np.concatenate([np.asarray(boxes) / max(images.shape[2:]), np.stack([scores, labels], 2)], 2)
            for boxes, scores, labels in (network(batch), session.run(None, {"images": batch.numpy()}))
        )
        # Rows of nearly equal score may change places, and rounding may change which of them make the cut.
        distances = torch.cdist(torch.from_numpy(ours), torch.from_numpy(theirs), p=float("inf")).amin(2)
        if ours.shape != theirs.shape or not (distances < 1e-3).float().mean() >= 0.9:
            raise InputError(f"onnxruntime does not reproduce the model at batch {len(batch)}, so nothing was written")
