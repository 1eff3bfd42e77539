import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def samples():
    if "MMDDS_SAMPLE_DATA" not in os.environ:
        pytest.skip("MMDDS_SAMPLE_DATA is not set")
    return Path(os.environ["MMDDS_SAMPLE_DATA"]).resolve()
