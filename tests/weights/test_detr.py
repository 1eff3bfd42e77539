import torch
import transformers
from mmdet.apis import init_detector
from mmdet.structures import DetDataSample

from mmdds.config_files import find_config
from mmdds.datasets.formats.coco import COCO_CATEGORY_IDS
from mmdds.datasets.images import read_rgb
from tests.commands import logged_metrics, run

WEIGHTS = "hf://facebook/detr-resnet-50"


def test_the_converted_model_equals_transformers(samples):
    pixels = torch.tensor(read_rgb(min((samples / "coco/val2017").iterdir())))[None, :, :224, :320] / 64 - 2
    theirs = transformers.DetrForObjectDetection.from_pretrained(WEIGHTS.removeprefix("hf://")).eval()
    ours = init_detector(find_config("detr_r50_coco"), WEIGHTS, device="cpu")
    with torch.no_grad():
        expected = theirs(pixels)
        logits, boxes = ours(pixels, [DetDataSample(metainfo=dict(batch_input_shape=(224, 320), img_shape=(224, 320)))])
    torch.testing.assert_close(boxes[-1], expected.pred_boxes, atol=1e-3, rtol=0)
    torch.testing.assert_close(logits[-1], expected.logits[..., [*COCO_CATEGORY_IDS, 91]], atol=1e-2, rtol=0)


def test_the_default_checkpoint_loads_strictly_and_detects(samples, tmp_path):
    options = ["--work-dir", tmp_path, "--cfg-options", "test_dataloader.dataset.indices=6"]
    run("test", "detr_r50_coco_native", "--data-root", samples / "coco", *options)
    assert logged_metrics(tmp_path)["coco/bbox_mAP_50"] > 0.4
