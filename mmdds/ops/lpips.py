"""Loading LPIPS (Zhang et al., 2018)."""

import warnings
from itertools import pairwise

import torch
from torch import nn

from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike
from mmdds.ops.fused_conv import FusedConv, folded
from mmdds.safe_load import read_checkpoint

LPIPS_TRUNKS = {
    "alex": "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    "vgg": "hf://timm/vgg16.tv_in1k",
}


def load_lpips(net: str = "alex", trunk: PathLike | None = None) -> nn.Module:
    """The `lpips` package's frozen network. `trunk` is a checkpoint of torchvision's ImageNet model of that name."""
    import lpips

    check_choice("LPIPS network", net, LPIPS_TRUNKS)
    source = trunk or LPIPS_TRUNKS[net]
    weights = read_checkpoint(source)
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")  # it uses torchvision's old arguments
        model = lpips.LPIPS(net=net, pnet_rand=True, verbose=False)
    try:
        model.net.load_state_dict({key: weights["features." + key.partition(".")[2]] for key in model.net.state_dict()})
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{source}: not the weights of torchvision's {net} network") from error
    return model.eval().requires_grad_(False)


def fuse_trunk(model: nn.Module) -> None:
    """Speed the network up for measuring, after which it has no gradient and stays on its device."""
    for part in model.get_submodule("net").children():
        assert isinstance(part, nn.Sequential)
        for (name, layer), (next_name, activation) in pairwise(list(part.named_children())):
            if isinstance(layer, nn.Conv2d):
                setattr(part, name, FusedConv(layer, *folded(layer, None), activation))
                setattr(part, next_name, nn.Identity())
