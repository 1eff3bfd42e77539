"""Checks that TDS cannot harm the baseline at the start of training, and can learn."""

import torch

from mmdds.models.fusion.level import LevelFusion


def check_tds(level: LevelFusion, channels: int) -> dict[str, bool]:
    """Whether each check passes on a freshly built level. Its TDS weights are changed."""
    assert level.tds is not None
    level.eval()  # with batch statistics, the bias before a BatchNorm has no gradient
    level.tds.knockout = False
    thermal, visible = torch.randn(2, channels, 64, 80), torch.randn(2, channels, 32, 40)
    lifted, refined, (relevance,) = level.streams(visible, thermal)
    (refined.square().sum() + relevance.square().sum()).backward()
    reached = all(p.grad is not None and bool(p.grad.abs().sum() > 0) for p in level.tds.parameters())
    with torch.no_grad():
        for parameter in level.tds.parameters():
            parameter.add_(torch.randn_like(parameter))
    lifted_after, refined_after, _ = level.streams(visible, thermal)
    return {
        "TDS is the identity at initialisation": torch.allclose(refined, thermal, rtol=0, atol=1e-5),
        "TDS changes the thermal path, and never the RGB path": torch.equal(lifted, lifted_after)
        and not torch.allclose(refined, refined_after),
        "a gradient reaches every TDS parameter": reached,
    }
