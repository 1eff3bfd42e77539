from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.cli.arguments import add_config_options, config_from
from mmdds.errors import InputError


def main(argv: Sequence[str]) -> int:
    parser = command_parser("check-tds")
    parser.add_argument("--config", default="coxnet_tds_r50_fpn_1x_rgbtdroneperson")
    add_config_options(parser)
    cfg = config_from(parser.parse_args(argv))
    import torch
    from mmdet.registry import MODELS
    from mmengine.registry import init_default_scope

    from mmdds.models.fusion.preflight import check_tds

    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    levels = {index: level for index, level in enumerate(getattr(model, "fusion", [])) if level.tds}
    if not levels:
        raise InputError(f"{cfg.filename}: this model has no TDS")
    failures = 0
    for index, level in levels.items():
        for claim, holds in check_tds(level, model.thermal_neck.out_channels).items():
            print(f"{'ok  ' if holds else 'FAIL'} level {index}: {claim}")
            failures += not holds
    return int(failures > 0)
