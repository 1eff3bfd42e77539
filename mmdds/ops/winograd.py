"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), which needs a quarter of the multiplications."""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdds.ops.precision import no_autocast

# AVX-512 doubles the speed of direct convolution, but not of the transforms, which wait for memory.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
# Below these, the transforms cost a CPU more than they save.
_LEAST_CHANNELS = 128 if _HAS_AVX512 else 64
_LEAST_PIXELS = 256
_TILES_PER_BAND = 100 if _HAS_AVX512 else 400
_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)


def _evaluation(size: int) -> Tensor:
    """[6, size]: evaluates a polynomial at the five points and at infinity."""
    return torch.cat([torch.vander(_POINTS, size, increasing=True), torch.eye(size, dtype=torch.float64)[-1:]])


# Correlation is the transpose of polynomial multiplication by evaluation and interpolation.
_INPUT, _KERNEL, _OUTPUT = torch.linalg.inv(_evaluation(6)).T.float(), _evaluation(3), _evaluation(4).T.float()


def transform_weight(weight: Tensor) -> Tensor:
    """[out, in, 3, 3] -> [36, in, out]."""
    taps = weight.permute(2, 3, 1, 0).reshape(9, -1).double()
    return (torch.kron(_KERNEL, _KERNEL) @ taps).float().view(36, -1, len(weight))


def suits_winograd(conv: nn.Conv2d) -> bool:
    geometry = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
    return geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and min(conv.weight.shape[:2]) >= _LEAST_CHANNELS


def is_worth_transforming(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x[:, 0].numel() >= _LEAST_PIXELS and _products_are_exact()


def _products_are_exact() -> bool:
    """A program may let matrix products round to bfloat16, which the transforms would amplify."""
    if hasattr(torch.backends.mkldnn, "matmul"):  # where it exists, the older question below may raise
        return torch.backends.mkldnn.matmul.fp32_precision in ("none", "ieee")
    return torch.get_float32_matmul_precision() == "highest"


def winograd_conv(x: Tensor, transformed: Tensor, bias: Tensor) -> Tensor:
    """Stride 1 and padding 1, for float32 on a CPU. Input and output are channels-last."""
    batch, channels, height, width = x.shape
    rows, columns = -(-height // 4), -(-width // 4)
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1))
    output = x.new_empty(batch, rows, 4, columns, 4, len(bias))
    windows = padded.unfold(1, 6, 4).unfold(2, 6, 4)
    for tiles, place in zip(_bands(windows, columns), _bands(output, columns), strict=True):
        values = tiles.permute(4, 5, 0, 1, 2, 3).reshape(6, -1)
        spectra = torch.bmm(_INPUT.expand(6, 6, 6), (_INPUT @ values).view(6, 6, -1)).view(36, -1, channels)
        products = torch.bmm(spectra, transformed).view(6, -1)
        blocks = torch.bmm(_OUTPUT.expand(4, 4, 6), (_OUTPUT @ products).view(4, 6, -1))
        torch.add(blocks.view(4, 4, *tiles.shape[:3], -1).permute(2, 3, 0, 4, 1, 5), bias, out=place)
    return output.view(batch, 4 * rows, 4 * columns, -1)[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def _bands(tiles: Tensor, columns: int) -> list[Tensor]:
    """Split [B, rows, ...] into runs of images, or of one image's rows, whose transforms stay in the cache."""
    batch, rows = tiles.shape[:2]
    if rows * columns <= _TILES_PER_BAND:
        return list(tiles.tensor_split(-(-batch * rows * columns // _TILES_PER_BAND)))
    count = min(rows, -(-rows * columns // _TILES_PER_BAND))
    return [band for image in tiles.split(1) for band in image.tensor_split(count, 1)]


class _ConvolveFrozen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: "FrozenConv") -> Tensor:
        ctx.layer = layer
        return winograd_conv(x, layer.transformed, layer.bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        with no_autocast(gradient.device):
            return winograd_conv(gradient, ctx.layer.transposed, gradient.new_zeros(ctx.layer.weight.shape[1])), None


class FrozenConv(nn.Module):
    """A convolution whose weights never change, so that a CPU can use Winograd's in both directions."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        assert conv.bias is not None
        self.weight, self.bias = conv.weight, conv.bias

    @cached_property
    def transformed(self) -> Tensor:
        return transform_weight(self.weight)

    @cached_property
    def transposed(self) -> Tensor:
        return transform_weight(self.weight.flip(2, 3).transpose(0, 1))

    def forward(self, x: Tensor) -> Tensor:
        if not is_worth_transforming(x):
            return F.conv2d(x, self.weight, self.bias, padding=1)
        with no_autocast(x.device):
            return _ConvolveFrozen.apply(x, self)


def use_winograd(network: nn.Module) -> None:
    """Put a `FrozenConv` in the place of each convolution that suits it. The weights keep their names."""
    for module in list(network.modules()):
        for name, layer in module.named_children():
            if type(layer) is nn.Conv2d and suits_winograd(layer) and layer.bias is not None:
                setattr(module, name, FrozenConv(layer))
