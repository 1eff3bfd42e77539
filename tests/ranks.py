"""Two gloo ranks that stay alive between commands, which saves their imports each time."""

import multiprocessing
import os
import tempfile
from datetime import timedelta
from pathlib import Path
from unittest import mock

from tests.commands import run

# glibc would hand each model's memory back to the system, and fault it in again for the next.
ENVIRONMENT = dict(MALLOC_MMAP_MAX_="0", MALLOC_TRIM_THRESHOLD_=str(4 << 30), OMP_NUM_THREADS="1")


def _join(rank, store):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", CUDA_VISIBLE_DEVICES="")
    import torch.distributed as dist

    dist.init_process_group("gloo", store, timedelta(seconds=200), world_size=2, rank=rank)


class TwoRanks:
    def __init__(self):
        self.pools = []

    def run(self, *arguments):
        if not self.pools:
            self.folder, spawn = tempfile.TemporaryDirectory(), multiprocessing.get_context("spawn")
            store = Path(self.folder.name, "store").as_uri()
            with mock.patch.dict(os.environ, ENVIRONMENT):
                self.pools = [spawn.Pool(1, _join, (rank, store)) for rank in range(2)]
        try:
            for result in [pool.apply_async(run, (*arguments, "--device", "cpu")) for pool in self.pools]:
                result.get(timeout=400)
        except BaseException:
            self.stop()  # they are out of step, so the next command gets new ones
            raise

    def stop(self):
        for pool in self.pools:
            pool.terminate()
        if self.pools:
            self.folder.cleanup()
        self.pools = []
