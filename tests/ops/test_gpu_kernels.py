"""The Triton kernels against plain torch. Without a GPU they run in Triton's interpreter."""

import os

import pytest
import torch
import torch.nn.functional as F

from mmdds.ops.deformable import deformable_sample

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def kernels():
    pytest.importorskip("triton")
    from mmdds.ops import gpu_kernels

    assert DEVICE == "cuda" or os.environ["TRITON_INTERPRET"] == "1"
    return gpu_kernels


@pytest.mark.parametrize("slope", [None, 0.1, 1.0])
def test_bias_and_activation(slope, kernels):
    values, bias = torch.randn(3, 27, 5, 7).contiguous(memory_format=torch.channels_last), torch.randn(27)
    shifted = values + bias[:, None, None]
    expected = F.silu(shifted) if slope is None else F.leaky_relu(shifted, slope)
    torch.testing.assert_close(kernels.bias_activation_(values.to(DEVICE), bias.to(DEVICE), slope).cpu(), expected)


def test_deformable_sampling(kernels):
    shapes, points = [(5, 4), (3, 2), (1, 1)], [4, 2, 1]
    values, positions, weights = torch.randn(3, 27, 2, 8), torch.rand(3, 7, 2, 7, 2) * 1.4 - 0.2, torch.rand(3, 7, 2, 7)
    found = kernels.deformable_sample(values.to(DEVICE), shapes, positions.to(DEVICE), weights.to(DEVICE), points)
    torch.testing.assert_close(found.cpu(), deformable_sample(values, shapes, positions, weights, points))
