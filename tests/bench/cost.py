"""The shim's cost with the default settings, as ratios to the same work without it."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import instructions
from harness import BUILD, MIB, SHIM, Machine, execute
from report import report
from turns import Worker, at_work, show, switch_in_turns, take_turns

CORES = sorted(os.sched_getaffinity(0))
STORM = 100_000


def pair_of_teams(machine, size):
    return at_work(
        {shim: [Worker(machine, ["calls"], shim) for _ in range(size)] for shim in (0, 1)}
    )


def calls(machine):
    works = {
        "kernel launch": "launch 2000 1",
        "cudaMalloc and free": "plain 5000 1",
        "cudaMalloc and free, 8 threads": "plain 500 8",
        "cudaMallocAsync and free": "ordered 20000 1",
        "cudaMallocAsync and free, 8 threads": "ordered 2000 8",
    }
    with pair_of_teams(machine, 6) as teams:
        for work, order in works.items():
            cores = CORES[-int(order.split()[-1]) :]
            show(work, *take_turns(*teams.values(), order, 8, cores))


def storm(machine):
    """Whole, with the evidence of its first failure."""
    with pair_of_teams(machine, 3) as teams:
        pairs = [
            [w.ask(f"storm {STORM} 1") for w in pair] for pair in zip(*teams.values(), strict=True)
        ]
        show(f"{STORM} handled failures, each", *zip(*pairs, strict=True))
        worker = teams[1][0]
        lines = len(worker.log.read_text().splitlines())
        trace_bytes = sum(path.stat().st_size for path in worker.folder.iterdir())
        print(f"  they left {lines} lines of log, and {trace_bytes / MIB:.1f} MiB of trace")


def counts(machine):
    for work in ("launch", "gemm", "convolution"):
        added = instructions.added(machine, work)
        print(f"{work} adds", ", ".join(f"{value} {name}" for name, value in added.items()))


def start(machine):
    times = {BUILD / "libempty.so": [], SHIM: []}
    for _ in range(1500):
        for library, taken in times.items():
            started = time.perf_counter_ns()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], {"LD_PRELOAD": str(library)}), 0)
            taken.append(time.perf_counter_ns() - started)
    show("starting /bin/true, to an empty library", *times.values())


def peak_bytes(worker):
    status = Path(f"/proc/{worker.child.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def added_bytes(teams, order):
    for (worker,) in teams.values():
        worker.ask(order)
    return peak_bytes(*teams[1]) - peak_bytes(*teams[0])


def memory(machine):
    with pair_of_teams(machine, 1) as teams:
        print(f"memory, at work: {added_bytes(teams, 'plain 20000 1') / MIB:.1f} MiB")
        fixed_bytes = added_bytes(teams, "storm 10 1")
        print(f"memory, after a failure: {fixed_bytes / MIB:.1f} MiB")
        # Just past a doubling of the table, which is the worst case.
        live = 49_200
        each = (added_bytes(teams, f"keep {live} 1") - fixed_bytes) / live
        print(f"memory, for each of {live} live allocations: {each:.0f} bytes")


def tensors(machine):
    """Inside PyTorch's pool. The first count is just past a doubling of the table."""
    with pair_of_teams(machine, 1) as teams:
        fixed_bytes = added_bytes(teams, "tensors 1 1")
        for more, live in ((852_000, 852_000), (148_000, 1_000_000)):
            each = (added_bytes(teams, f"tensors {more} 1") - fixed_bytes) / live
            print(f"memory, for each of {live} live tensors: {each:.0f} bytes")
    added = instructions.added(machine, "tensor")
    del added[instructions.INNER]
    figures = ", ".join(f"{value} {name}" for name, value in added.items())
    print(f"a tensor made and freed under 32 Python frames adds {figures}")


def import_torch(machine):
    script = (
        "import time; t = time.perf_counter_ns(); import torch; print(time.perf_counter_ns() - t)"
    )

    def on_core(core):
        times = ([], [])
        for shim in [core // 2 % 2, 1 - core // 2 % 2] * 6:
            env = machine.environment(machine.folder / "import" if shim else None, {})
            done = execute(["taskset", "-c", core, sys.executable, "-c", script], env=env)
            times[shim].append(int(done.stdout))
        return [each[1:] for each in times]

    with ThreadPoolExecutor(len(CORES)) as pool:
        results = list(pool.map(on_core, CORES[::2]))
    show("import torch", *(sum(times, []) for times in zip(*results, strict=True)))


def step_team(machine, size, shim, *words, work="resnet", **variables):
    script = [sys.executable, Path(__file__).with_name("torch_step.py"), work, *words]
    variables.update(PYTHONHASHSEED=0, OMP_NUM_THREADS=1)
    return [Worker(machine, ["env", *script], shim, **variables) for _ in range(size)]


def compare_settings(machine, variable, values, turns):
    """Each process is timed under every value in turn, and so against itself. The first value is
    taken twice, which shows the noise."""
    with at_work({"shim": step_team(machine, 3, True)}) as teams:
        orders = [f"2 {variable}={value}" for value in (values[0], *values)]
        plain, *others = switch_in_turns(teams["shim"], orders, turns, CORES[-1:])
        for value, times in zip(values, others, strict=True):
            show(f"ResNet-18 step, {variable}={value} to {values[0]}", plain, times)


def pools(machine):
    compare_settings(machine, "CUWHY_POOLS", [0, 1], 150)


def step(machine):
    team = partial(step_team, machine)
    ordered = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    teams = {
        "plain": team(6, False),
        "shim": team(6, True),
        "async": team(6, False, **ordered),
        "async, shim": team(6, True, **ordered),
        "history": team(1, False, "history"),
        "log": team(1, False, CUDNN_LOGLEVEL_DBG=3, CUDNN_LOGDEST_DBG=machine.folder / "cudnn.log"),
    }
    rows = [
        ("ResNet-18 step", "plain", "shim", 60),
        ("  with the async allocator", "async", "async, shim", 60),
        ("  no shim, PyTorch's memory history", "plain", "history", 20),
        ("  no shim, cuDNN's log", "plain", "log", 10),
    ]
    with at_work(teams):
        for work, plain, other, turns in rows:
            show(work, *take_turns(teams[plain], teams[other], 3, turns, CORES[-1:]))


ANYWHERE = [calls, storm, start, memory]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--gpu", action="store_true", help="on a real GPU")
parser.add_argument("only", nargs="*", help="the benchmarks to run, by their functions' names")
options = parser.parse_args()
known = {
    f.__name__: f
    for f in ANYWHERE + ([import_torch, pools, step] if options.gpu else [counts, tensors, report])
}
if set(options.only) - set(known):
    parser.error(f"the benchmarks are {', '.join(known)}")
for name in options.only or known:
    with tempfile.TemporaryDirectory() as folder:
        known[name](Machine(Path(folder), options.gpu))
