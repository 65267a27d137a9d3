"""Jobs that keep running on the simulated GPU, for `cuwhy top` to look at."""

import contextlib
import subprocess
import sys
import time

from crafted import Records, Trace
from harness import ROOT, SHIM
from imitation import imitation_variables

SCRIPT = ROOT / "tests/scenarios/live/train.py"


def rank_variables(rank, size, run="job"):
    """As torchrun sets them, with a GPU for each rank."""
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "CUDA_VISIBLE_DEVICES": rank}
    return {**place, "CUWHY_RUN_ID": run}


@contextlib.contextmanager
def training(sim, folder, *arguments, **variables):
    """It has begun when it prints a line, and it finishes when the block ends."""
    variables = {**imitation_variables(), "LD_PRELOAD": SHIM, "CUWHY_DIR": folder, **variables}
    with subprocess.Popen(
        [sys.executable, SCRIPT, *map(str, arguments)],
        env=sim.variables(None, variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        yield child


class LiveTrace(Trace):
    """Of a process on another machine, which counts as running while its file is fresh."""

    def __init__(
        self,
        pid=100,
        rank=None,
        run="run",
        command="python train.py",
        host="elsewhere",
        uuid="GPU-0",
        variables=(),
        age_s=1,
    ):
        variables = [*variables, *([] if rank is None else [f"RANK={rank}"])]
        started_ns = time.time_ns() - age_s * 10**9
        Records.__init__(self, pid, started_ns, host, run, command, variables)
        self.add(12, {1: 0, 2: "Crafted GPU", 3: uuid, 4: 80 << 30})
        self.pid = pid

    def watch(self, state, lasted_s, is_overdue):
        self.add(27, {1: self.now_ns, 2: state, 3: lasted_s * 10**9, 4: int(is_overdue)})

    def thread(self, where):
        main = {2: self.pid, 3: "python", 4: "R", 9: {2: where, 8: 1}}
        self.add(28, {1: self.now_ns, 2: 1, 3: [main]})

    def save_in(self, folder):
        return self.save(folder / f"{self.pid}.cuwhy")
