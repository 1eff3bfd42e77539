"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), which needs a quarter of the multiplications."""

import torch
import torch.nn.functional as F
from torch import Tensor

_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)


def _evaluation(size: int) -> Tensor:
    """[6, size]: evaluates a polynomial at the five points and at infinity."""
    return torch.cat([torch.vander(_POINTS, size, increasing=True), torch.eye(size, dtype=torch.float64)[-1:]])


# Correlation is the transpose of polynomial multiplication by evaluation and interpolation.
_INPUT, _KERNEL, _OUTPUT = torch.linalg.inv(_evaluation(6)).T.float(), _evaluation(3), _evaluation(4).T.float()


def transform_weight(weight: Tensor) -> Tensor:
    """[out, in, 3, 3] -> [36, in, out]."""
    return (torch.kron(_KERNEL, _KERNEL).float() @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(36, -1, len(weight))


def winograd_conv(x: Tensor, transformed: Tensor, bias: Tensor) -> Tensor:
    """Stride 1 and padding 1, for float32 on a CPU. Input and output are channels-last."""
    batch, channels, height, width = x.shape
    rows, columns = -(-height // 4), -(-width // 4)
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1))
    tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3).reshape(6, -1)
    spectra = torch.bmm(_INPUT.expand(6, 6, 6), (_INPUT @ tiles).view(6, 6, -1)).view(36, -1, channels)
    products = torch.bmm(spectra, transformed).view(6, -1)
    blocks = torch.bmm(_OUTPUT.expand(4, 4, 6), (_OUTPUT @ products).view(4, 6, -1))
    output = x.new_empty(batch, rows, 4, columns, 4, len(bias))
    torch.add(blocks.view(4, 4, batch, rows, columns, -1).permute(2, 3, 0, 4, 1, 5), bias, out=output)
    return output.view(batch, 4 * rows, 4 * columns, -1)[:, :height, :width].contiguous().permute(0, 3, 1, 2)
