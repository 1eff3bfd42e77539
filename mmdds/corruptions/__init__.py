"""The COCO-C corruptions and three more, batched, on any device. `apply` runs them; these are their names."""

from mmdds.corruptions.catalogue import ALL, FAMILY, SEVERITIES, STANDARD, Cell, chosen_cells, expand_names

__all__ = ["ALL", "FAMILY", "SEVERITIES", "STANDARD", "Cell", "chosen_cells", "expand_names"]
