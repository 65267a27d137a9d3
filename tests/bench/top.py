"""top.py [CASE...]: the share of a core that cuwhy top takes with 64 ranks, by processor time."""

import contextlib
import re
import sys
import tempfile
import time
from pathlib import Path

from crafted import ACTIVATIONS
from harness import CUWHY, GIB, MIB, Machine
from live_jobs import LiveTrace, rank_variables, training
from terminal import terminal_with

RANKS = 64
GPUS = 8
SECONDS = 20
STACKS = 300
RESERVED_BYTES = 128 << 10  # on average, so many zeros follow the last record


@contextlib.contextmanager
def running(folder):
    """Ranks that train under the shim, on the simulated GPU."""
    sim = Machine(folder, real=False)
    sim.env["CUSIM_DEVICES"] = ",".join(["81920"] * GPUS)
    with contextlib.ExitStack() as stack:
        for rank in range(RANKS):
            variables = {**rank_variables(rank, RANKS), "CUDA_VISIBLE_DEVICES": rank % GPUS}
            stack.enter_context(
                training(sim, folder, "--pause", 0.4, **variables)
            ).stdout.readline()
        yield lambda: None


def old_trace():
    """A day of training: every timeline is full, and the pool has tensors from many stacks."""
    trace = LiveTrace()
    lines = [("/w/model.py", "forward", line) for line in range(STACKS)]
    stacks = [trace.tensor_stack(line, *lines[:20]) for line in lines]
    tensors = [(stack, ACTIVATIONS, stack * MIB, 9) for stack in reversed(stacks)]
    for step in range(1000):
        trace.now_ns = step * 86 * 10**9
        trace.allocate(64 * MIB, stacks[step % STACKS])
        trace.sample(step * 64 * MIB, used=step * 65 * MIB)
        trace.pool_sample(tensors[step % 7 :], 60 * GIB)
    return trace, tensors


@contextlib.contextmanager
def written(folder, allocations):
    """Crafted traces that gain each second what the shim would write, with those allocations."""
    trace, tensors = old_trace()
    history = b"".join(trace.parts[3:])
    trace.parts = []
    for _ in range(2):
        trace.pool(tensors, 60 * GIB)
        trace.pool_sample(tensors, 60 * GIB)
    trace.watch(0, lasted_s=1, is_overdue=False)
    for _ in range(allocations):
        trace.free(trace.allocate(MIB, 1))
    gain = b"".join(trace.parts)

    def append(file, data):
        file.write(data + bytes(RESERVED_BYTES))
        file.seek(-RESERVED_BYTES, 1)

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context((folder / f"{n}.cuwhy").open("wb", 0)) for n in range(RANKS)]
        for rank, file in enumerate(files):
            opening = LiveTrace(rank + 1, rank, uuid=f"GPU-{rank:04}", age_s=86400).parts
            append(file, b"".join(opening) + history)
        yield lambda: [append(file, gain) for file in files]


CASES = {
    "running": running,
    "old": lambda folder: written(folder, 0),
    "allocating": lambda folder: written(folder, 1000),
}


def processor_s(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def measure(folder, each_second):
    with terminal_with([CUWHY, "top", folder], width=120, height=50) as terminal:
        terminal.wait_for(f"{RANKS} ranks")
        pid = terminal.tell("pane_pid")
        start_s, began = processor_s(pid), time.monotonic()
        for _ in range(SECONDS):
            each_second()
            time.sleep(1)
        share = (processor_s(pid) - start_s) / (time.monotonic() - began)
        peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        period = re.search(r"every [^,]+", terminal.text())
    return (
        f"{share:.1%} of a core, {period[0] if period else 'every 1 s'}; "
        f"{start_s:.2f} s to start, {peak_kib / 1024:.0f} MiB"
    )


for name in sys.argv[1:] or CASES:
    with tempfile.TemporaryDirectory() as path, CASES[name](Path(path)) as each_second:
        print(f"{name:11}", measure(Path(path), each_second), flush=True)
