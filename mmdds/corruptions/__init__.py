"""The COCO-C corruptions and three more, batched, on any device."""

from mmdds.corruptions.apply import corrupt, image_identities
from mmdds.corruptions.catalogue import ALL, FAMILY, SEVERITIES, STANDARD, Cell, expand_names

__all__ = ["ALL", "FAMILY", "SEVERITIES", "STANDARD", "Cell", "corrupt", "expand_names", "image_identities"]
