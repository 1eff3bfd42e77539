"""Write the COCO annotations of the images that DDSRN and the restorers are not trained on: IMAGES ANNOTATIONS OUT."""

import sys

import mmdds.plugin  # noqa: F401
from mmdds.datasets.degraded_pairs import DegradedPairDataset
from mmdds.datasets.formats import Source, read_labels, write_coco

if __name__ == "__main__":
    images, annotations, out = sys.argv[1:]
    held_out = {image.path for image in DegradedPairDataset(images, part="val").images}
    labels = read_labels("coco", Source(images=images, labels=annotations))
    labels.images = [image for image in labels.images if image.path in held_out]
    write_coco(labels, out)
