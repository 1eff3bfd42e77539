from unittest import mock

from mmengine.config import Config

from mmdds.stack import config_text


def test_a_config_is_laid_out_once_until_it_changes():
    cfg = Config(dict(laid_out_once=dict(depth=18)))
    with mock.patch.object(config_text, "FormatCode", wraps=config_text.FormatCode) as yapf:
        assert cfg.pretty_text == cfg.pretty_text == "laid_out_once = dict(depth=18)\n"
        cfg.laid_out_once.depth = 50
        assert cfg.pretty_text == "laid_out_once = dict(depth=50)\n"
    assert yapf.call_count == 2
