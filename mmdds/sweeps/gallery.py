"""Pictures of the images that suffer most."""

import base64
import io
from collections.abc import Mapping

import numpy as np
import torch
from PIL import Image

from mmdds.corruptions import Cell
from mmdds.drawing import as_picture, draw_detections
from mmdds.ops.transfer import upload
from mmdds.sweeps.execution import Job, Pass
from mmdds.sweeps.statistics import Scored, grouped
from mmdds.sweeps.store import Chunk, Finished

_PICTURES, _PICTURE_SIDE = 12, 420


@torch.no_grad()
def worst_images(job: Job, finished: Finished, cells: Mapping[Cell, Scored], threshold: float) -> list[dict]:
    """For the corruptions in turn, worst first and at their middle severity: the worst image not yet shown."""
    clean = finished.read(slice(0, 1))[0][0].numpy()
    counts = (clean[..., 4] >= threshold).sum(1)
    middles = [members[len(members) // 2] for members in grouped(cells)["by_corruption"].values()]
    middles.sort(key=lambda cell: -cells[cell].figures["mean_dds"])
    unseen, entries = np.ones(len(clean), bool), []
    for cell in (middles * _PICTURES)[: min(_PICTURES, len(clean))]:
        # Among equals, the image that had most to lose shows most.
        row = np.lexsort((counts, cells[cell].dds.round(2), counts > 0, unseen))[-1]
        unseen[row], index = False, finished.images[row]
        loaded = job.load(Chunk([index], ""))
        assert loaded.pixels is not None
        degraded = next(job.versions(loaded, upload(loaded.pixels, job.predictor.device), [cell])).cpu()
        number = job.passes.index(Pass(cell))
        after = finished.read(slice(number, number + 1))[0][0, row].numpy()
        pictures = {
            side: _picture(pixels[0].numpy(), found[found[:, 4] >= threshold], job.predictor.classes)
            for side, pixels, found in (("clean", loaded.pixels, clean[row]), ("degraded", degraded, after))
        }
        name = job.inputs.name(job.inputs.labels.images[index])
        entries.append(dict(image=name, **cell._asdict(), dds=float(cells[cell].dds[row]), **pictures))
    return entries


def _picture(pixels: np.ndarray, detections: np.ndarray, classes: list[str] | None) -> str:
    """A base64 JPEG; a pair's thermal image goes below its visible one."""
    scale = _PICTURE_SIDE / max(pixels.shape[1:])
    width, height = (max(1, round(side * scale)) for side in pixels.shape[:0:-1])
    sheet = Image.new("RGB", (width, height * (len(pixels) // 3)))
    for number, image in enumerate(np.split(pixels, len(pixels) // 3)):
        picture = as_picture(image).resize((width, height))
        sheet.paste(
            draw_detections(picture, detections * [scale, scale, scale, scale, 1, 1], classes), (0, number * height)
        )
    sheet.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()
