"""The shim's cost with the default settings, as ratios to the same work without it."""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import instructions
from harness import BUILD, MIB, SHIM, Machine, execute, read_report
from imitation import imitation_variables
from native import build
from programs import FOLDER as PROGRAMS
from report import report
from turns import Worker, at_work, show, switch_in_turns, take_turns

CORES = sorted(os.sched_getaffinity(0))
STORM = 100_000


def pair_of_teams(machine, size):
    """The simulated card is made large enough for all their contexts."""
    worker = partial(Worker, machine, ["calls"], CUSIM_DEVICES=81920)
    return at_work({shim: [worker(shim) for _ in range(size)] for shim in (0, 1)})


def calls(machine):
    works = {
        "kernel launch": "launch 2000 1",
        "cudaMalloc and free": "plain 5000 1",
        "cudaMalloc and free, 8 threads": "plain 500 8",
        "cudaMallocAsync and free": "ordered 20000 1",
        "cudaMallocAsync and free, 8 threads": "ordered 2000 8",
    }
    with pair_of_teams(machine, 10) as teams:
        for work, order in works.items():
            cores = CORES[-int(order.split()[-1]) :]
            show(work, *take_turns(teams.values(), order, 8, cores))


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
    for work in ("launch", "gemm", "convolution", "plain", "ordered"):
        # Enough to get past the first allocations, which have stacks and records.
        added = instructions.added(machine, work, 10_000 if work in ("plain", "ordered") else 200)
        print(f"{work} adds", ", ".join(f"{value} {name}" for name, value in added.items()))


def start(machine):
    times = {BUILD / "libempty.so": [], SHIM: []}
    for _ in range(1500):
        for library, taken in times.items():
            started = time.perf_counter_ns()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], {"LD_PRELOAD": str(library)}), 0)
            taken.append(time.perf_counter_ns() - started)
    show("starting /bin/true, to an empty library", *times.values())


def peak_bytes(worker, field="VmHWM"):
    status = Path(f"/proc/{worker.child.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024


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
    for work, where in (("tensor", "without Python"), ("python_tensor", "under 32 Python frames")):
        added = instructions.added(machine, work)
        del added[instructions.INNER]
        figures = ", ".join(f"{value} {name}" for name, value in added.items())
        print(f"a tensor made and freed {where} adds {figures}")


def day(machine):
    """A usual job has 2,000 lasting tensors, and makes others at 300 lines."""
    clock = build(machine.folder / "fast_clock.so", PROGRAMS / "fast_clock.c")
    for scale in (1, 10):
        words = ["env", sys.executable, Path(__file__).with_name("long_job.py"), scale]
        variables = imitation_variables()
        plain = Worker(machine, words, False, **variables)
        shim = Worker(machine, words, True, LD_PRELOAD=f"{SHIM} {clock}", **variables)
        with at_work({"both": [plain, shim]}):
            plain.ask(1)
            for when, hours in (("an hour", 1), ("a day", 23)):
                trace_bytes = shim.ask(hours * 3600)
                added = (peak_bytes(shim) - peak_bytes(plain)) / MIB
                sizes = f"{added:.1f} MiB of memory, at most {trace_bytes / MIB:.1f} MiB of trace"
                print(f"{scale} times the usual tensors and lines, after {when}: {sizes}")
            (process,) = read_report(shim.folder)["processes"]
            assert not process["losses"] and not shim.log.read_text(), process["losses"]
            assert process["devices"][0]["pools"][0]["at_peak"]["sites"]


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
    show("import torch", *map(list, zip(*results, strict=True)))


def step_team(machine, size, shim, *words, work="resnet", under=(), **variables):
    script = [sys.executable, Path(__file__).with_name("torch_step.py"), work, *words]
    variables.update(PYTHONHASHSEED=0, OMP_NUM_THREADS=1)
    return [Worker(machine, ["env", *under, *script], shim, **variables) for _ in range(size)]


@contextlib.contextmanager
def watchers_share(worker, when):
    tasks = Path(f"/proc/{worker.child.pid}/task").iterdir()
    (stat,) = [task / "schedstat" for task in tasks if (task / "comm").read_text() == "cuwhy\n"]
    used_ns, started_ns = int(stat.read_text().split()[0]), time.perf_counter_ns()
    yield
    share = (int(stat.read_text().split()[0]) - used_ns) / (time.perf_counter_ns() - started_ns)
    print(f"the watcher takes {share:.3%} of a core {when}")


def settings(machine):
    """One process is timed under each setting in turn, and so against itself."""
    rows = {
        "the defaults, to themselves": ("POOLS=1 MARKS=some", "MARKS=some POOLS=1"),
        "--pools=1 to 0": ("POOLS=0 MARKS=some", "POOLS=1 MARKS=some"),
        "--marks=some to none": ("POOLS=1 MARKS=none", "POOLS=1 MARKS=some"),
        "--marks=all to none": ("POOLS=1 MARKS=none", "POOLS=1 MARKS=all"),
    }
    choices = sorted({choice for pair in rows.values() for choice in pair})
    orders = ["1 CUWHY_" + choice.replace(" ", " CUWHY_") for choice in choices]
    with at_work({"shim": step_team(machine, 1, True)}) as teams:
        (worker,) = teams["shim"]
        with watchers_share(worker, "meanwhile"):
            answers = switch_in_turns(worker, orders, 1500, CORES[-1:])
        with watchers_share(worker, "while the process is idle"):
            time.sleep(3)
    for row, pair in rows.items():
        show(f"ResNet-18 step, {row}", *(answers[choices.index(choice)] for choice in pair))


def peers(machine):
    """Other ways to see as much, each without the shim."""
    team = partial(step_team, machine, 1, False)
    teams = {
        "nothing": team(),
        "PyTorch's memory history": team("history"),
        "CUDA_LAUNCH_BLOCKING=1": team(CUDA_LAUNCH_BLOCKING=1),
    }

    def compare(name, other, turns):
        answers = take_turns([plain, other], 2, turns, CORES[-1:])
        show(f"ResNet-18 step, {name}", *(each for (each,) in answers))

    with at_work(dict(teams)):
        plain = teams.pop("nothing")
        for name, other in teams.items():
            compare(name, other, 60)
        sanitized = team(under=["compute-sanitizer", "--log-file", os.devnull])
        with at_work({"sanitized": sanitized}):
            compare("compute-sanitizer", sanitized, 5)


def compare_steps(machine, title, size, turns, *words, with_twins=False, cores=1, **options):
    """The teams start side by side, so that none gets other memory than the rest."""
    shims = [False, True, False][: 2 + with_twins]
    teams = {i: [] for i in range(len(shims))}
    for i in list(teams) * size:
        teams[i] += step_team(machine, 1, shims[i], *words, **options)

    def added_mib(field):
        alone, other = (statistics.median(peak_bytes(w, field) for w in teams[i]) for i in (0, 1))
        return f"{(other - alone) / MIB:.1f} MiB"

    with at_work(teams):
        plain, shim, *twins = take_turns(teams.values(), 2, turns, CORES[-cores:])
        memory = f"{added_mib('VmHWM')} of resident memory, {added_mib('RssAnon')} not from files"
    show(title, plain, shim)
    print(f"  it adds {memory}")
    for each in twins:
        show("  without the shim, to itself", plain, each)


def step(machine):
    """Steps differ by about 8%, and processes by 0.5%. So this many resolve 0.5%."""
    compare_steps(machine, "ResNet-18 step", 24, 80, with_twins=True)


def allocators(machine):
    for choice in ("expandable_segments:True", "backend:cudaMallocAsync"):
        compare_steps(machine, f"ResNet-18 step, {choice}", 12, 80, PYTORCH_CUDA_ALLOC_CONF=choice)


def transformer(machine):
    compare_steps(machine, "transformer, training step", 2, 20, work="transformer")
    compare_steps(machine, "transformer, generating", 10, 40, work="generation")


def ranks(machine):
    """A step keeps the GPU busy, so none is needed to warm up. Few such jobs fit on a card, so the
    interval is over turns."""
    for work in ("ddp", "fsdp"):
        teams = {shim: step_team(machine, 2, shim, work=work) for shim in (False, True)}
        with at_work(teams):
            answers = take_turns(teams.values(), 1, 25, CORES[-8:])
        show(f"{work.upper()} step, two ranks", *(sum(each, []) for each in answers))


def tiny_ranks(machine):
    for work in ("ddp", "fsdp"):
        title = f"{work.upper()} step, two ranks, launch-bound"
        compare_steps(machine, title, 3, 30, "tiny", cores=8, work=work)


ANYWHERE = [calls, storm, start, memory]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--gpu", action="store_true", help="on a real GPU")
parser.add_argument("only", nargs="*", help="the benchmarks to run, by their functions' names")
options = parser.parse_args()
ON_GPU = [import_torch, settings, peers, step, allocators, transformer, ranks, tiny_ranks]
known = {
    f.__name__: f for f in ANYWHERE + (ON_GPU if options.gpu else [counts, tensors, day, report])
}
if set(options.only) - set(known):
    parser.error(f"the benchmarks are {', '.join(known)}")
for name in options.only or known:
    with tempfile.TemporaryDirectory() as folder:
        known[name](Machine(Path(folder), options.gpu))
