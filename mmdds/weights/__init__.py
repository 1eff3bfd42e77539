"""Published checkpoints to our state dicts. Each layout is recognised by its keys when a checkpoint is loaded."""

from mmdds.stack.checkpoints import CONVERTERS
from mmdds.weights.detr import convert_detr
from mmdds.weights.rtdetr import convert_rtdetr

CONVERTERS.extend([convert_detr, convert_rtdetr])
