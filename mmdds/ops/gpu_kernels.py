"""Triton kernels for inference. Import this through `mmdds.ops.triton_support.kernels_for`."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _bias_activation(values, bias, count, slope, CHANNELS: tl.constexpr, SILU: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(values + index, index < count).to(tl.float32) + tl.load(bias + index % CHANNELS).to(tl.float32)
    tl.store(values + index, x * tl.sigmoid(x) if SILU else tl.where(x > 0, x, x * slope), index < count)


def bias_activation_(values: Tensor, bias: Tensor, slope: float | None) -> Tensor:
    """Add a bias to a channels-last map and apply LeakyReLU (SiLU if `slope` is None), in one pass."""
    grid = (triton.cdiv(values.numel(), 2048),)
    _bias_activation[grid](values, bias, values.numel(), float(slope or 0), len(bias), slope is None, 2048)
    return values


@triton.jit
def _sample_level(  # type: ignore[no-untyped-def]
    values,
    positions,
    weights,
    output,
    rows,
    rows_per_image,
    tokens,
    start,
    height,
    width,
    FIRST: tl.constexpr,
    STOP: tl.constexpr,
    POINTS: tl.constexpr,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)  # one for each image, query and head
    live, channel = row < rows, tl.arange(0, DEPTH)[None, :]
    base = ((row // rows_per_image * tokens + start) * HEADS + row % HEADS) * DEPTH
    target = output + row[:, None] * DEPTH + channel
    total = tl.zeros((BLOCK, DEPTH), tl.float32)
    if FIRST > 0:
        total += tl.load(target, live[:, None], 0.0)
    for point in tl.static_range(FIRST, STOP):
        x = tl.load(positions + (row * POINTS + point) * 2, live, 0.0) * width - 0.5
        y = tl.load(positions + (row * POINTS + point) * 2 + 1, live, 0.0) * height - 0.5
        weight = tl.load(weights + row * POINTS + point, live, 0.0)
        for corner in tl.static_range(4):
            column, line = tl.floor(x) + corner % 2, tl.floor(y) + corner // 2
            inside = live & (column >= 0) & (column < width) & (line >= 0) & (line < height)
            share = weight * (1 - tl.abs(x - column)) * (1 - tl.abs(y - line))
            token = line.to(tl.int64) * width + column.to(tl.int64)
            found = tl.load(values + (base + token * (HEADS * DEPTH))[:, None] + channel, inside[:, None], 0.0)
            total += found.to(tl.float32) * share[:, None]
    tl.store(target, total, live[:, None])


def deformable_sample(
    values: Tensor, shapes: list[tuple[int, int]], positions: Tensor, weights: Tensor, points: list[int]
) -> Tensor:
    """`mmdds.ops.deformable.deformable_sample`, reading the values where they lie."""
    batch, tokens, heads, depth = values.shape
    output = values.new_empty(batch, positions.shape[1], heads * depth, dtype=torch.float32)
    inputs = values.contiguous(), positions.float().contiguous(), weights.float().contiguous()
    rows, start, first = output.numel() // depth, 0, 0
    for (height, width), count in zip(shapes, points, strict=True):
        sizes = rows, rows // batch, tokens, start, height, width
        _sample_level[(triton.cdiv(rows, 32),)](
            *inputs, output, *sizes, first, first + count, sum(points), heads, depth, 32
        )
        start, first = start + height * width, first + count
    return output
