"""Plain versions of the maths, written from the definitions, and random inputs for them."""

import copy
import zlib

import numpy as np
import torch


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def intersection(a, b):
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))


def iou(a, b):
    common = intersection(a, b)
    return common / (area(a) + area(b) - common)


def plain_dds(reference, degraded, threshold=0.25, degraded_threshold=None):
    free = [row for row in reference if row[4] >= threshold]
    degraded = [row for row in degraded if row[4] >= (threshold if degraded_threshold is None else degraded_threshold)]
    slots, quality = max(len(free), len(degraded)), 0
    for row in sorted(degraded, key=lambda row: -row[4]):
        overlaps = [(iou(row, other), index) for index, other in enumerate(free) if other[5] == row[5]]
        if overlaps and max(overlaps)[0] >= 0.05:
            overlap, index = max(overlaps)
            quality += overlap * min(row[4] / free.pop(index)[4], 1)
    return 1 - quality / slots if slots else 0


def random_boxes(generator, count, field=100, largest=40):
    corner = torch.rand(count, 2, generator=generator) * field
    return torch.cat([corner, corner + 2 + torch.rand(count, 2, generator=generator) * largest], 1)


def random_detections(seed, images, most, least=0, classes=3):
    """Reference detections, and degraded ones that partly follow them."""
    generator = torch.Generator().manual_seed(seed)

    def draw():
        count = int(torch.randint(least, most + 1, (), generator=generator))
        scores, labels = (
            torch.rand(count, 1, generator=generator),
            torch.randint(classes, (count, 1), generator=generator),
        )
        return torch.cat([random_boxes(generator, count), scores, labels], 1)

    reference, degraded = [draw() for _ in range(images)], [draw() for _ in range(images)]
    for before, after in zip(reference, degraded, strict=True):
        shared = min(len(before), len(after)) * 2 // 3
        after[:shared, :4] = before[:shared, :4] + torch.rand(shared, 4, generator=generator)
        after[: shared // 2, 5] = before[: shared // 2, 5]
    return reference, degraded


def random_scenes(seed, images=5, most=25, scale=1.0):
    """Ground truth with ignore regions, and detections [N, 7] near it."""
    from mmdds.evaluation.coco import Truth, with_image_column

    objects, detections = random_detections(seed, images, most, least=1)
    for rows in (*objects, *detections):
        rows[:, :4] *= scale
    instances = [
        [dict(bbox=row[:4], bbox_label=int(row[5]), ignore_flag=row[4] < 0.2) for row in rows.tolist()]
        for rows in objects
    ]
    return Truth.from_instances(instances, 3), with_image_column([rows.numpy() for rows in detections])


def reference_stream(name):
    return np.random.RandomState(zlib.crc32(name.encode()))


def reference_image(name, shape):
    return torch.from_numpy(reference_stream(name).random_sample(shape)).float()


def reference_weights(shapes):
    """The regenerable weights for which the published networks' outputs were recorded."""
    weights = {}
    for key, shape in shapes.items():
        z = np.asarray(reference_stream(key).standard_normal(shape))
        if key.endswith("running_var"):
            value = 1 + 0.1 * np.abs(z)
        elif z.ndim in (2, 4):
            value = (1.2 if z.ndim == 4 else 1) * z / np.sqrt(np.prod(shape[1:]))
        else:
            value = 1 + 0.1 * z if key.endswith("weight") else 0.01 * z
        weights[key] = torch.tensor(value).float()
    return weights


def random_model(config, options=None):
    """A shipped config's model with random weights, and the config."""
    from mmdet.registry import MODELS
    from mmengine.registry import init_default_scope

    from mmdds.engine.config_edits import load_config

    cfg = load_config(config, options)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    return MODELS.build(copy.deepcopy(cfg.model)), cfg


def data_sample(boxes, labels, shape, ignored=()):
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    sample = DetDataSample(metainfo=dict(batch_input_shape=shape, img_shape=shape, ori_shape=shape, pad_shape=shape))
    for field, rows, classes in (("gt_instances", boxes, labels), ("ignored_instances", ignored, [0] * len(ignored))):
        rows, classes = torch.as_tensor(rows).float().view(-1, 4), torch.as_tensor(classes).long()
        setattr(sample, field, InstanceData(bboxes=rows, labels=classes))
    return sample


def plain_feature_loss(network, restored, reference):
    """DDSRN's feature loss in float32 with ordinary autograd. What needs no gradient gets none."""
    functional = torch.nn.functional
    features = network.encoder(restored)
    with torch.no_grad():
        targets = network.encoder(reference)
        _, degradation, logits = network.compare(targets, features)
    total = 0
    for found, wanted in zip(features, targets, strict=True):
        weight = 1 + functional.interpolate(2 * degradation * logits.clamp(min=0.1), found.shape[2:], mode="bilinear")
        gap = functional.smooth_l1_loss(
            functional.normalize(found), functional.normalize(wanted), reduction="none", beta=0.1
        )
        total = total + (gap * weight).mean()
    return total
