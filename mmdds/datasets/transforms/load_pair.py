"""Loading an RGB-thermal pair."""

from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdds.datasets.pairs import Window, read_pair


@TRANSFORMS.register_module()
class LoadImagePairFromFile(BaseTransform):
    """Loads both images as one `img` of six channels, so that every geometric step treats them alike.

    Reads `img_path` and `thermal_path`; writes `img`, `img_shape` and `ori_shape`. A thermal image of more than
    8 bits needs a `thermal_window`: the raw values that become 0 and 255.
    """

    def __init__(self, thermal_window: Window | None = None) -> None:
        self.thermal_window = thermal_window

    def transform(self, results: dict) -> dict:
        pair = read_pair(results["img_path"], results["thermal_path"], self.thermal_window)
        return dict(results, img=pair, img_shape=pair.shape[:2], ori_shape=pair.shape[:2])
