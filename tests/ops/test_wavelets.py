import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

import mmdds
from mmdds.ops.wavelets import check_wavelet, dwt2, idwt2

sides = st.integers(1, 13)


def test_a_block_worked_out_by_hand():
    assert [band.item() for band in dwt2(torch.tensor([[[[1.0, 2], [4, 9]]]]))] == [8, -3, -5, 2]


@given(sides, sides, st.sampled_from(["haar", "db2", "sym4", "coif1"]))
def test_equals_pywavelets_and_inverts(height, width, wavelet):
    x = torch.randn(2, 3, height, width, dtype=torch.double, generator=torch.Generator().manual_seed(height))
    low, (horizontal, vertical, diagonal) = pywt.dwt2(x.numpy(), wavelet, "periodization")
    bands = dwt2(x, wavelet)
    torch.testing.assert_close(list(bands), list(map(torch.tensor, (low, vertical, horizontal, diagonal))))
    torch.testing.assert_close(idwt2(bands, (height, width), wavelet), x)


@pytest.mark.parametrize("wavelet", ["haar", "db2"])
def test_gradients(wavelet):
    x = torch.randn(1, 1, 5, 4, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: idwt2(dwt2(x, wavelet)._replace(ll=x[..., :3, :2]), None, wavelet), x)


def test_other_wavelets_are_refused():
    with pytest.raises(mmdds.InputError, match="not an orthogonal wavelet"):
        check_wavelet("bior2.2")
