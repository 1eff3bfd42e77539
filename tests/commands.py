"""Running the command line from tests."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from mmdds.cli import main

ROOT = Path(__file__).parents[1]
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]


def exit_status(arguments):
    from mmengine.logging import MessageHub, MMLogger

    # These are named after the config and the second, so a quick run would get those of the run before.
    for singleton in (MessageHub, MMLogger):
        singleton._instance_dict.clear()
    return main(list(map(str, arguments)))


def run(*arguments):
    with mock.patch.dict(os.environ, MMDDS_TRACEBACK="1"):
        assert exit_status(arguments) == 0


def refusal(*arguments):
    """The one-line message of a command that must refuse its input."""
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        assert exit_status(arguments) == 2
    message = errors.getvalue().strip().splitlines()[-1]
    assert message.startswith("mmdds ") and len(message) < 700
    return message


def logged_metrics(work):
    return json.loads(max(Path(work).glob("2*/2*.json")).read_text())


def evaluate(config, checkpoint, root, work, *more):
    run("test", config, checkpoint, "--data-root", root, "--work-dir", work, *more)
    return logged_metrics(work)


def on_two_ranks(*arguments):
    """Run `mmdds ...` under torchrun, on CPUs."""
    command = [*TORCHRUN, "-m", "mmdds", *map(str, arguments), "--device", "cpu"]
    finished = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=400)
    assert finished.returncode == 0, finished.stderr[-4000:]


def kill_when(condition, *arguments):
    """Start `mmdds ...`, and kill it without warning as soon as the condition holds."""
    with subprocess.Popen([sys.executable, "-m", "mmdds", *map(str, arguments)], cwd=ROOT) as process:
        while process.poll() is None and not condition():
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL, "it ended before it could be killed"
