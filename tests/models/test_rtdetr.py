import json

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision.transforms.functional as TF
import transformers
from mmdet.models.layers import ExpMomentumEMA
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.optim import build_optim_wrapper
from PIL import Image
from skimage import data

import mmdds
from mmdds.datasets.transforms.rtdetr_augment import RTDETRAugment, adjust_colour
from mmdds.engine.cuda_graph_hook import CapturedNetwork
from mmdds.engine.optimisation import BatchedEMA
from mmdds.models.layers.denoising import denoising_queries, visibility
from mmdds.ops.boxes import centres_to_corners, corners_to_centres
from mmdds.ops.deformable import deformable_sample
from mmdds.stack.checkpoints import load_from_mmdds
from mmdds.weights.fit import load_strictly
from tests.commands import ROOT, run
from tests.references import data_sample, random_boxes, random_model, reference_image, reference_weights

R18 = "rtdetrv2_r18vd_120e_coco"
REFERENCE = json.loads((ROOT / "tests/data/rtdetrv2_r18.json").read_text())


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    path = tmp_path_factory.mktemp("rtdetr") / "official.pth"
    torch.save(dict(ema=dict(module=reference_weights(REFERENCE["shapes"]), updates=1), model={}, date="today"), path)
    return path


def loaded(path, config=R18, options=None):
    model, _ = random_model(config, options)
    load_strictly(model, load_from_mmdds(str(path)), str(path))
    return model.eval()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("rtdetrv2_r18vd_180e_dut", 20_083_028),
        (R18, 20_184_464),
        ("rtdetrv2_r34vd_120e_coco", 31_441_668),
        ("rtdetrv2_r50vd_72e_coco", 42_862_860),
    ],
)
def test_parameter_counts(config, expected):
    assert sum(p.numel() for p in random_model(config)[0].parameters() if p.requires_grad) == expected


@torch.no_grad()
def test_an_official_checkpoint_gives_the_published_networks_outputs(official):
    model, expected, image = loaded(official), REFERENCE["expected"], reference_image("image", (1, 3, 640, 640))
    backbone = model.backbone(image)
    encoder = model.neck(backbone)
    for name, maps in (("backbone_abs_mean", backbone), ("encoder_abs_mean", encoder)):
        assert [m.abs().mean().item() for m in maps] == pytest.approx(expected[name], rel=1e-4)
    top = torch.tensor([[*one["cxcywh"], one["score"], one["label"]] for one in expected["top10"]])
    fused = mmdds.build_predictor(R18, official, "cpu").candidates(image)
    for found in (model.bbox_head.candidates(encoder, (640, 640))[0, :10], fused[0, :10]):
        torch.testing.assert_close(
            torch.cat([corners_to_centres(found[:, :4] / 640), found[:, 4:]], 1), top, atol=1e-4, rtol=0
        )


def test_the_bare_backbone_checkpoint_loads(tmp_path):
    shapes = {k.removeprefix("backbone."): v for k, v in REFERENCE["shapes"].items() if k.startswith("backbone.")}
    torch.save(weights := reference_weights(shapes), tmp_path / "backbone.pth")
    backbone = random_model(R18, {"model.backbone.init_cfg.checkpoint": str(tmp_path / "backbone.pth")})[0].backbone
    backbone.init_weights()
    assert torch.equal(backbone.layer2[0].downsample[1].weight, weights["res_layers.1.blocks.0.short.conv.conv.weight"])


def transformers_model(folder, depth=18):
    sizes = dict(depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic") if depth == 18 else {}
    wider = dict(encoder_in_channels=[128, 256, 512], hidden_expansion=0.5, decoder_layers=3) if depth == 18 else {}
    backbone = transformers.RTDetrResNetConfig(**sizes, out_indices=[2, 3, 4])
    config = transformers.RTDetrV2Config(
        backbone_config=backbone, num_labels=80, freeze_backbone_batch_norms=False, **wider
    )
    model = transformers.RTDetrV2ForObjectDetection(config)
    shapes = {
        key: list(value.shape) for key, value in model.state_dict().items() if not key.endswith(("_scale", "_tracked"))
    }
    model.load_state_dict(reference_weights(shapes), strict=False)
    model.model.denoising_class_embed.weight.data[-1] = 0
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize(("depth", "config"), [(18, R18), (50, "rtdetrv2_r50vd_72e_coco")])
@torch.no_grad()
def test_outputs_agree_with_transformers_on_an_oblong_image(depth, config, tmp_path):
    theirs, image = transformers_model(tmp_path, depth), reference_image("oblong", (2, 3, 128, 224))
    ours = loaded(tmp_path / "model.safetensors", config)
    # Batch statistics keep the activations of a deep random network in range.
    for layer in (*theirs.eval().modules(), *ours.modules()):
        layer.training |= isinstance(layer, torch.nn.BatchNorm2d)
    # Such a network also magnifies rounding, so all but our head runs in float64.
    expected = theirs.double()(image.double())
    expected.logits, expected.pred_boxes = expected.logits.float(), expected.pred_boxes.float()
    features = ours.neck.double()(ours.backbone.double()(image.double()))
    logits, boxes, _, _ = ours.bbox_head([feature.float() for feature in features])
    order = torch.cdist(expected.logits, logits[-1]).argmin(2, keepdim=True)  # near ties may swap queries
    torch.testing.assert_close(logits[-1].take_along_dim(order, 1), expected.logits, atol=5e-3, rtol=0)
    torch.testing.assert_close(boxes[-1].take_along_dim(order, 1), expected.pred_boxes, atol=1e-3, rtol=0)


def test_losses_and_gradients_agree_with_transformers(tmp_path):
    theirs = transformers_model(tmp_path).train()
    theirs.config.label_noise_ratio, theirs.config.box_noise_scale = 0.0, 1e-9
    ours = loaded(
        tmp_path / "model.safetensors", options={"model.bbox_head.label_noise": 0, "model.bbox_head.box_noise": 0}
    ).train()
    generator, images = torch.Generator().manual_seed(0), reference_image("losses", (2, 3, 160, 160))
    objects = [(random_boxes(generator, 3), torch.tensor(labels)) for labels in ([3, 3, 70], [0, 1, 2])]
    losses = ours.loss(images, [data_sample(*pair, (160, 160)) for pair in objects])
    expected = theirs(images, labels=[dict(boxes=corners_to_centres(b / 160), class_labels=c) for b, c in objects])
    for name, their_name in (("loss_cls", "loss_vfl"), ("loss_bbox", "loss_bbox"), ("loss_iou", "loss_giou")):
        for prefix in ("", "dn_"):
            terms = [
                v for k, v in expected.loss_dict.items() if k.startswith(their_name) and ("_dn_" in k) == bool(prefix)
            ]
            assert losses[prefix + name].item() == pytest.approx(sum(terms).item(), rel=2e-3)
    # transformers stops a box's gradient at its own layer; the last layer's own is the same in both.
    sum(losses.values()).backward()
    expected.loss.backward()
    for mine, other in (
        (ours.bbox_head.dec_bbox_head[2].layers[0], theirs.model.decoder.bbox_embed[2].layers[0]),
        (ours.bbox_head.dec_score_head[0], theirs.model.decoder.class_embed[0]),
        (ours.bbox_head.enc_proj, theirs.model.enc_output[0]),
    ):
        assert (mine.weight.grad - other.weight.grad).norm() < 0.01 * other.weight.grad.norm()


def test_denoising_noise_layout_and_mask():
    boxes = torch.tensor([[[0.5, 0.5, 0.1, 0.2], [0, 0, 0, 0]]])
    labels, logits, group = denoising_queries(
        boxes, torch.tensor([[1, 0]]), torch.tensor([[True, False]]), 500, 2004, 4, 0.5, 1
    )
    labels, noised = labels[0, :2000].view(500, 2, 2), logits[0, :2000].sigmoid().view(500, 2, 2, 4)
    moved = (
        (centres_to_corners(noised[:, :, 0]) - centres_to_corners(boxes[0, 0])) / torch.tensor([0.05, 0.1] * 2)
    ).abs()
    assert moved[:, 0].max() < 1.001 and moved[:, 1].median() > 1 and (labels[..., 1] == 4).all()
    assert (labels[..., 0] != 1).float().mean() == pytest.approx(0.25 * 3 / 4, abs=0.04)
    assert visibility(group[3:5], 1).tolist() == [[True, False, True], [False, True, True], [False, False, True]]


@torch.no_grad()
def test_deformable_sampling_equals_a_plain_loop(device):
    torch.manual_seed(0)
    shapes, values, weights = [(3, 4), (2, 1)], torch.randn(2, 14, 2, 4), torch.rand(2, 3, 2, 3)
    positions, expected = torch.rand(2, 3, 2, 3, 2) * 1.4 - 0.2, torch.zeros(2, 3, 2, 4)
    for image, query, head, point in np.ndindex(*weights.shape):
        (height, width), start = shapes[point // 2], point // 2 * 12
        x, y = (positions[image, query, head, point] * torch.tensor([width, height]) - 0.5).tolist()
        for row, column in np.ndindex(height, width):
            share = max(0, 1 - abs(x - column)) * max(0, 1 - abs(y - row)) * weights[image, query, head, point]
            expected[image, query, head] += share * values[image, start + row * width + column, head]
    found = deformable_sample(values.to(device), shapes, positions.to(device), weights.to(device), [2, 1])
    torch.testing.assert_close(found.cpu(), expected.flatten(2), atol=1e-5, rtol=0)


def test_tiny_inputs_empty_batches_and_ignore_regions(device):
    model = random_model("rtdetrv2_r18vd_180e_dut")[0].to(device)
    images, plain = torch.rand(2, 3, 32, 96, device=device), data_sample([], [], (32, 96)).to(device)
    covered = data_sample([], [], (32, 96), ignored=[[0, 0, 96, 32]]).to(device)
    assert model.loss(images, [plain] * 2)["loss_cls"] > 0 == model.loss(images, [covered] * 2)["loss_cls"]
    with pytest.raises(mmdds.InputError, match="multiples of 32, not 90x32"):
        model.extract_feat(images[..., :90])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_graphed_training_gives_the_same_gradients():
    results = []
    for graphed in (True, False):
        model = random_model("rtdetrv2_r18vd_180e_dut", {"model.bbox_head.num_denoising": 0})[0].cuda()
        model.captured_network = CapturedNetwork(model) if graphed else None
        for step in range(2):
            model.zero_grad()
            samples = [data_sample([[9, 9, 50 + step, 70]], [0], (128, 128)).cuda()] * 2
            sum(model.loss(reference_image(str(step), (2, 3, 128, 128)).cuda(), samples).values()).backward()
        results.append((model.neck.input_proj[0].conv.weight.grad.clone(), model.backbone.stem[1].running_mean))
    for first, second in zip(*results, strict=True):
        assert (first - second).norm() < 0.02 * second.norm()


def test_parameter_groups_follow_the_recipe():
    model, cfg = random_model("rtdetrv2_r34vd_120e_coco")
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    settings = {id(p): (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}
    assert settings[id(model.backbone.stem[0].weight)] == (5e-5, 1e-4)
    assert settings[id(model.backbone.stem[1].weight)] == (5e-5, 0)
    assert settings[id(model.bbox_head.enc_proj.bias)] == (1e-4, 0)
    assert settings[id(model.bbox_head.enc_proj.weight)] == (1e-4, 1e-4)


def test_the_batched_average_equals_mmdetections():
    model = torch.nn.BatchNorm1d(3)
    averages = BatchedEMA(model, 0.01, 3), ExpMomentumEMA(model, 0.01, 3, update_buffers=True)
    for _ in range(5):
        model(torch.randn(4, 3)), model.weight.data.normal_()
        for average in averages:
            average.update_parameters(model)
    torch.testing.assert_close(*(average.state_dict() for average in averages))


def test_augmented_boxes_stay_on_their_objects():
    image = np.zeros((120, 200, 3), np.uint8)
    image[30:70, 110:170] = 200
    np.random.seed(0)
    sizes = set()
    for _ in range(60):
        labels = dict(
            gt_bboxes=HorizontalBoxes([[110, 30, 170, 70]]), gt_bboxes_labels=np.zeros(1), gt_ignore_flags=np.zeros(1)
        )
        result = RTDETRAugment((96, 64))(dict(img=image, **labels))
        rows, columns = np.nonzero(result["img"][..., 0] > 75)
        box = result["gt_bboxes"].tensor[0].numpy()
        np.testing.assert_allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box, atol=1.5)
        sizes.add(int(box[2] - box[0]))
    assert min(sizes) < 12 and max(sizes) > 40


@pytest.mark.parametrize(
    ("name", "amount"), [("brightness", 1.1), ("contrast", 1.5), ("saturation", 0.5), ("hue", -0.05)]
)
def test_colour_steps_are_torchvisions(name, amount):
    picture = Image.fromarray(data.coffee())
    found = adjust_colour(data.coffee()[..., ::-1].copy(), name, amount, np.mean(picture.convert("L")))[..., ::-1]
    assert np.abs(found.astype(int) - np.asarray(getattr(TF, f"adjust_{name}")(picture, amount))).mean() < 1.5


def test_without_its_random_steps_the_augmentation_is_pillows_resize():
    labels = dict(
        gt_bboxes=HorizontalBoxes(torch.zeros(0, 4)), gt_bboxes_labels=np.zeros(0), gt_ignore_flags=np.zeros(0)
    )
    found = RTDETRAugment((160, 128), 0, 0, 0)(dict(img=data.coffee(), **labels))["img"]
    expected = Image.fromarray(data.coffee()).resize((160, 128), Image.Resampling.BILINEAR)
    assert np.abs(found.astype(int) - np.asarray(expected)).max() <= 1


def test_onnx_runs_at_other_batch_sizes(official, trained, tmp_path):
    for config, checkpoint in ((R18, official), ("vres_tiny_scenes", trained)):
        run("export", config, checkpoint, "--size", 160, 96, "--out", tmp_path / "model.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        images = reference_image("onnx", (4, 3, 96, 160))
        scores = session.run(["scores"], dict(images=images.numpy() * 255))[0]
        with torch.no_grad():
            expected = mmdds.build_predictor(config, checkpoint, "cpu").candidates(images)[..., 4]
        np.testing.assert_allclose(scores, expected, atol=1e-3)
        assert "[batch, 3, 96, 160], RGB" in json.loads(session.get_modelmeta().custom_metadata_map["mmdds"])["input"]
