import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given
from hypothesis import strategies as st

from mmdds.ops.winograd import FrozenConv, is_worth_transforming, transform_weight, use_winograd, winograd_conv


@given(st.integers(1, 3), st.integers(1, 13), st.integers(1, 13))
@example(17, 21, 26)  # several images in a band
@example(2, 130, 101)  # several bands in an image
@example(2, 6, 1700)  # a row that is longer than a band
def test_equals_convolution(batch, height, width):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(batch, 5, height, width), torch.randn(3, 5, 3, 3), torch.randn(3)
    found = winograd_conv(x, transform_weight(weight), bias)
    torch.testing.assert_close(found, F.conv2d(x, weight, bias, padding=1), atol=3e-4, rtol=0)


@pytest.mark.parametrize("side", [5, 19])
def test_a_frozen_network_keeps_its_output_and_its_gradient(side):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(128, 136, 3, padding=1), torch.nn.Conv2d(136, 64, 3, stride=2, padding=1)
    network, x = torch.nn.Sequential(*layers).requires_grad_(False), torch.randn(2, 128, side, side, requires_grad=True)

    def output_and_gradient():
        return (y := network(x)), torch.autograd.grad(y.square().sum(), x)[0]

    expected = output_and_gradient()
    use_winograd(network)
    assert [type(layer) for layer in network] == [FrozenConv, torch.nn.Conv2d]
    torch.testing.assert_close(output_and_gradient(), expected, atol=1e-4, rtol=0)


def test_it_is_not_used_where_matrix_products_may_be_rounded():
    x = torch.zeros(1, 64, 32, 32)
    assert is_worth_transforming(x)
    torch.set_float32_matmul_precision("medium")
    try:
        assert not is_worth_transforming(x)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert is_worth_transforming(x)
