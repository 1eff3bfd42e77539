"""Looking at what TDS attends to."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import DATASETS
from mmengine.config import Config
from mmengine.registry import DefaultScope
from scipy.stats import mannwhitneyu
from torch import Tensor
from tqdm import tqdm

from mmdds.drawing import as_picture, class_colour, draw_boxes, heat_overlay, save_picture, side_by_side
from mmdds.engine.inference.mmdet_predictor import load_model
from mmdds.errors import InputError
from mmdds.files import PathLike
from mmdds.ops.channels import swap_red_and_blue
from mmdds.ops.heatmaps import overlap_counts
from mmdds.ops.wavelets import dwt2


@torch.no_grad()
def study_relevance(
    cfg: Config, checkpoint: PathLike, out: Path, pictures: int, device: torch.device
) -> dict[str, float]:
    """Draw the finest relevance map over the first test pairs, and return the AUC of it and of each band's energy.

    A band cell counts as object if a box touches it. The cells of all test images are pooled, without padding.
    """
    model = load_model(cfg, checkpoint)[0].to(device)
    levels = [index for index, level in enumerate(getattr(model, "fusion", [])) if level.tds]
    if not levels:
        raise InputError(f"{cfg.filename}: this model has no TDS")
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(cfg.test_dataloader.dataset)
    values: dict[str, list[Tensor]] = {}
    for index in tqdm(range(len(dataset)), unit="pair"):
        item = dataset[index]
        pixels, sample = item["inputs"][None], item["data_samples"]
        inputs = model.data_preprocessor(dict(inputs=[item["inputs"]], data_samples=[sample]))["inputs"]
        _, thermal, (relevance, *_) = model.fuse_streams(inputs)
        bands = dwt2(thermal[levels[0]], model.fusion[0].clfm.wavelet)
        corners = [box["bbox"] for box in dataset.get_data_info(index)["instances"]]
        boxes = torch.tensor(corners, dtype=torch.float32).view(-1, 4) * torch.tensor(sample.scale_factor * 2)
        whole = torch.tensor([[0.0, 0, *sample.img_shape[::-1]]])
        is_object, in_image = (
            overlap_counts(
                rows[None], torch.ones(1, len(rows), dtype=torch.bool), inputs.shape[2:], relevance.shape[2:]
            )[0]
            > 0
            for rows in (boxes, whole)
        )
        maps = {name.upper(): band.square().mean(1)[0] for name, band in bands._asdict().items()}
        for name, one in dict(is_object=is_object, relevance=relevance[0, 0], **maps).items():
            values.setdefault(name, []).append(one.cpu()[in_image])
        if index < pictures:
            heat = F.interpolate(relevance, inputs.shape[2:], mode="bilinear")[
                0, 0, : pixels.shape[2], : pixels.shape[3]
            ]
            visible, infrared = (as_picture(one.numpy()) for one in swap_red_and_blue(pixels)[0].chunk(2))
            views = [visible, infrared, heat_overlay(infrared, (heat / heat.max()).cpu().numpy())]
            views = [draw_boxes(view, ((box, "", class_colour(0)) for box in boxes.tolist())) for view in views]
            save_picture(side_by_side(views), out / f"{Path(sample.img_path).stem}.jpg")
    pooled = {name: torch.cat(parts).numpy() for name, parts in values.items()}
    return areas_under_curve(pooled.pop("is_object"), pooled)


def areas_under_curve(is_object: np.ndarray, pooled: dict[str, np.ndarray]) -> dict[str, float]:
    if is_object.all() or not is_object.any():
        raise InputError("an AUC needs both objects and background in the test set")
    pairs = np.count_nonzero(is_object) * np.count_nonzero(~is_object)
    return {
        name: float(mannwhitneyu(one[is_object], one[~is_object]).statistic / pairs) for name, one in pooled.items()
    }
