import json
from unittest import mock

import pytest
from mmengine.hooks import LoggerHook


@pytest.mark.parametrize(("rank", "expected"), [(0, [{"mAP": 0.5, "time": 0.25}]), (1, [])])
def test_only_the_first_rank_writes_the_metrics(rank, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("mmengine.dist.utils.get_rank", lambda group=None: rank)
    runner, hook = mock.MagicMock(log_dir=str(tmp_path), timestamp="20270104"), LoggerHook()
    runner.log_processor.get_log_after_epoch.return_value = {"mAP": 0.5, "time": 0.25}, ""
    hook.before_run(runner)
    hook.after_test_epoch(runner)
    assert [json.loads(path.read_text()) for path in tmp_path.iterdir()] == expected
