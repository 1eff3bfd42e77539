import json

import pytest
import torch

import mmdds
from mmdds.ddsrn.objective import pearson_loss, saliency_focal_loss
from mmdds.ddsrn.pairs import mix_regions
from mmdds.ops.heatmaps import saliency_map
from tests.commands import ROOT
from tests.references import plain_feature_loss, reference_image, reference_weights

REFERENCE = json.loads((ROOT / "tests/data/ddsrn.json").read_text())
CLEAN = reference_image("reference", (2, 3, 96, 136))
DEGRADED = 0.7 * CLEAN + 0.3 * reference_image("degraded", CLEAN.shape)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    path = tmp_path_factory.mktemp("ddsrn") / "best_model.pt"
    weights = {f"_orig_mod.{key}": value for key, value in reference_weights(REFERENCE["shapes"]).items()}
    torch.save(dict(epoch=3, model_state_dict=weights), path)
    return path


def value_and_gradient(loss, restored, reference):
    restored = restored.clone().requires_grad_()
    value = loss(restored, reference)
    return value, torch.autograd.grad(value, restored)[0]


def test_the_published_networks_outputs_are_matched(published):
    network, expected = mmdds.load_ddsrn(published), REFERENCE["expected"]
    assert sum(parameter.numel() for parameter in network.parameters()) == 11_347_218
    score, degradation, logits = network(CLEAN, DEGRADED)
    assert score.tolist() == pytest.approx(expected["score"], abs=1e-4)
    value, gradient = value_and_gradient(mmdds.DDSRNFeatureLoss(model_path=published, device="cpu"), DEGRADED, CLEAN)
    keys = "degradation_map_mean", "saliency_logit_mean", "feature_loss", "feature_loss_grad_l2"
    found = [one.item() for one in (degradation.mean(), logits.mean(), value, gradient.norm())]
    assert found == pytest.approx([expected[key] for key in keys], rel=1e-4)


@pytest.mark.parametrize("shape", [(3, 3, 32, 45), (3, 3, 300, 310)])  # one pass, and two unequal ones
def test_equals_the_plain_form_and_is_finite_under_autocast(shape, published, device):
    loss, clean = (
        mmdds.DDSRNFeatureLoss(published, loss_weight=3, compile=False),
        reference_image("a", shape).to(device),
    )
    # Mere dimming is normalised away, which would leave a loss made of rounding.
    degraded = 0.7 * clean + 0.3 * reference_image("b", shape).to(device)
    with torch.autocast(device.type):
        value, gradient = value_and_gradient(loss, degraded, clean)
    expected, its_gradient = value_and_gradient(
        lambda *pair: 3 * plain_feature_loss(mmdds.load_ddsrn(published, device), *pair), degraded, clean
    )
    assert value.item() == pytest.approx(expected.item(), rel=0.01 if clean.is_cuda else 1e-4)
    assert (gradient - its_gradient).norm() < (0.14 if clean.is_cuda else 0.01) * its_gradient.norm()


def test_a_parent_cannot_change_it(published):
    parent = torch.nn.ModuleList([mmdds.DDSRNFeatureLoss(published)])
    before = parent[0](DEGRADED, CLEAN)
    parent.train().requires_grad_(True).half().apply(lambda module: getattr(module, "reset_parameters", int)())
    assert parent[0](DEGRADED, CLEAN) == before and not parent[0].training and not parent.state_dict()
    assert not any(parameter.requires_grad for parameter in parent[0].network.parameters())


def test_bad_weights_and_ranges_are_refused(published, tmp_path):
    weights = reference_weights(REFERENCE["shapes"])
    del weights["fusion.0.bias"]
    torch.save(dict(params=weights), tmp_path / "part.pt")
    for path, message in (
        (None, "needs a model_path"),
        ("none.pt", "no such"),
        (tmp_path / "part.pt", "1 tensors missing"),
    ):
        with pytest.raises(mmdds.InputError, match=message):
            mmdds.DDSRNFeatureLoss(path)
    loss = mmdds.DDSRNFeatureLoss(published)
    for pair in ((DEGRADED * 255, CLEAN), (DEGRADED, CLEAN * 255), (CLEAN * 2 - 1, CLEAN), (DEGRADED, CLEAN * 2 - 1)):
        with pytest.raises(mmdds.InputError, match=r"must be in \[0, 1\]"):
            loss(*pair)
    assert loss(CLEAN * 1.4 - 0.2, CLEAN) > 0


def test_training_terms_worked_out_by_hand():
    scores = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)
    assert pearson_loss(scores, torch.tensor([1.0, 3, 2])).item() == pytest.approx(0.5)
    assert torch.autograd.grad(pearson_loss(scores, torch.zeros(3)), scores)[0].tolist() == [0, 0, 0]
    assert saliency_focal_loss(torch.zeros(1, 2), torch.ones(1, 2)).item() == pytest.approx(0.25 * 0.25 * 0.693147)
    target = saliency_map(torch.tensor([[[-2.0, 4, 22, 16]]]), torch.ones(1, 1, dtype=torch.bool), (32, 32), (8, 8))
    assert target[0, 2:4, 2:4].flatten().log().tolist() == pytest.approx([0, -0.5, -2, -2.5])


def test_regions_are_corrupted_by_coin_tosses():
    clean, box = (
        torch.zeros(400, 3, 8, 8, dtype=torch.uint8),
        torch.tensor([[[2.0, 2, 5, 6, 0.9, 0]]]).expand(400, 1, 6),
    )
    counts = mix_regions(clean, clean + 1, box, range(400))[:, 0].sum((1, 2))
    shares = [(counts == pixels).float().mean().item() for pixels in (12, 64 - 12, 64)]
    assert shares == pytest.approx([0.25, 0.25, 0.5], abs=0.06)
