"""Batches of detections as one tensor.

A detection is a row (x1, y1, x2, y2, score, label). A *padded* batch is [B, K, 6], where unused rows have score -1.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from mmdds.errors import InputError

UNUSED = -1.0
_NMS_BOXES_PER_CALL = {"cpu": 256, "cuda": 8192}


def pad_detections(detections: Sequence[Tensor] | Tensor, name: str = "detections", first: int = 0) -> Tensor:
    """A list of [N, 6] tensors or arrays -> a padded float32 batch. A padded batch passes through.

    Errors call the images `name[first]` and onwards.
    """
    if isinstance(detections, Tensor) and detections.ndim == 3 and detections.shape[2] == 6:
        return detections.float()
    rows = list(map(torch.as_tensor, detections))
    for index, shape in enumerate((row.shape for row in rows), first):
        if shape[1:] != (6,) and shape != (0,):
            raise InputError(f"{name}[{index}] must be [N, 6] (x1, y1, x2, y2, score, label), not {list(shape)}")
    if not rows:
        return torch.zeros(0, 0, 6)
    flat = torch.cat(rows).float().view(-1, 6)
    return scatter_rows(flat, torch.tensor([row.shape[0] for row in rows], device=flat.device))


def scatter_rows(rows: Tensor, counts: Tensor) -> Tensor:
    """Rows [N, C] listed image by image, `counts` [B] to each -> [B, K, C] filled up with -1."""
    used = torch.arange(int(counts.max()), device=rows.device) < counts[:, None]
    return rows.new_full((*used.shape, rows.shape[1]), UNUSED).masked_scatter_(used[..., None], rows)


def unpad_detections(padded: Tensor) -> list[Tensor]:
    used = padded[..., 4] != UNUSED
    return list(padded[used].split(used.sum(1).tolist()))


def join_batches(batches: Sequence[Tensor]) -> Tensor:
    """Concatenate padded batches whose row counts differ."""
    width = max(batch.shape[-2] for batch in batches)
    return torch.cat([pad(batch, (0, 0, 0, width - batch.shape[-2]), value=UNUSED) for batch in batches])


def take_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """rows [B, N, C], indices [B, K] -> [B, K, C]."""
    return rows.gather(1, indices[..., None].expand(-1, -1, rows.shape[2]))


def best_first(padded: Tensor, threshold: float) -> Tensor:
    """The rows that score at least `threshold`, in descending score, with no more padding than they need."""
    scores, order = padded[..., 4].sort(dim=1, descending=True, stable=True)
    kept = ~(scores < threshold)  # NaN stays, to be reported
    width = int(kept.any(0).sum())
    return take_rows(padded, order[:, :width]).masked_fill_(~kept[:, :width, None], UNUSED)


def check_finite(padded: Tensor, name: str, first: int = 0) -> None:
    if not padded.sum().isfinite():
        image, row, _ = (~padded.isfinite()).nonzero()[0].tolist()
        raise InputError(f"{name}[{first + image}] has a non-finite (NaN or infinite) box or score in row {row}")


def suppress(padded: Tensor, iou_threshold: float, max_per_image: int) -> Tensor:
    """Class-aware NMS on a padded batch; the result is padded and in descending score."""
    from torchvision.ops import nms  # which takes as long to import as torch itself

    padded = best_first(padded, 0)
    per_call = max(1, _NMS_BOXES_PER_CALL.get(padded.device.type, 256) // max(padded.shape[1], 1))
    parts = []
    for part in padded.split(per_call):
        image, row = (part[..., 4] != UNUSED).nonzero(as_tuple=True)
        rows = part[image, row].double()
        # Each image and class is moved far from the others; float64 keeps the boxes exact out there.
        shift = torch.stack([image.double(), rows[:, 5]], 1).repeat(1, 2) * 2.0**17
        kept = nms(rows[:, :4] + shift, rows[:, 4], iou_threshold)
        survivors = torch.full_like(part, UNUSED)
        survivors[image[kept], row[kept]] = rows[kept].to(part.dtype)
        parts.append(survivors)
    survivors = torch.cat(parts)
    return take_rows(survivors, survivors[..., 4].argsort(dim=1, descending=True, stable=True)[:, :max_per_image])
