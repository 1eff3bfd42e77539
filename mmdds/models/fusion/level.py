"""COXNet's fusion of one pyramid level."""

from torch import Tensor, nn

from mmdds.models.fusion.clfm import CLFM
from mmdds.models.fusion.dasr import AdaptiveAlignment, ScaleRefinement
from mmdds.models.fusion.tds import TDS
from mmdds.ops.wavelets import dwt2


class LevelFusion(nn.Module):
    def __init__(self, clfm: CLFM, tds: TDS | None, alignment: AdaptiveAlignment, refinement: ScaleRefinement) -> None:
        super().__init__()
        self.clfm, self.tds, self.alignment, self.refinement = clfm, tds, alignment, refinement

    def streams(self, visible: Tensor, thermal: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The two maps that go into the alignment, and the relevance map if this level has one."""
        bands = dwt2(thermal, self.clfm.wavelet)
        refined, *relevance = self.tds(thermal, bands) if self.tds else (thermal,)
        return self.clfm(visible, thermal, bands), refined, relevance

    def forward(self, visible: Tensor, thermal: Tensor) -> tuple[Tensor, list[Tensor]]:
        visible, thermal, relevance = self.streams(visible, thermal)
        return self.refinement(self.alignment(visible, thermal)), relevance
