"""How fast `cuwhy report` reads: beside `gzip -1`, and at ten times the events or the files."""

import random
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from crafted import TORCH, Trace, opening
from crafted_ranks import stalled_grid, stalled_pipeline
from harness import CUWHY, MIB, Machine, execute
from turns import show

TURNS = 5


def measure(command):
    """Processor time: both programs use one thread, and their input is in the page cache."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9


def peak_mib(command):
    """A child starts with its parent's peak, so a small process has to stand between."""
    done = subprocess.run(
        ["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    return int(done.stderr.split()[-1]) / 1024


def compare(what, small, large):
    commands = {
        "small": [CUWHY, "report", small],
        "large": [CUWHY, "report", large],
        "small gzip": ["gzip", "-1", "-c", *small.iterdir()],
        "large gzip": ["gzip", "-1", "-c", *large.iterdir()],
    }
    times = {name: [] for name in commands}
    shuffler = random.Random(0)
    for _ in range(TURNS):
        for name in shuffler.sample(list(commands), len(commands)):
            times[name].append(measure(commands[name]))
    print(what)
    for name, folder in ("small", small), ("large", large):
        size = sum(path.stat().st_size for path in folder.iterdir()) / MIB
        show(f"  report of {size:.1f} MiB, to gzip -1", times[f"{name} gzip"], times[name])
    show("  ten times as much, to the smaller", times["small"], times["large"])
    if shutil.which("time"):
        sizes = [f"{peak_mib(commands[name]):.1f} MiB" for name in ("small", "large")]
        print(f"  its memory: {sizes[0]}, then {sizes[1]}")


def events(machine):
    folders = [machine.new_folder(), machine.new_folder()]
    for folder, rounds in zip(folders, (60_000, 600_000), strict=True):
        execute(machine.command(["churn", rounds, 100]), env=machine.environment(folder, {}))
    compare("120,000 and 1,200,000 events, from the shim", *folders)


def rank_records(is_refused):
    """A rank of a training job: 300 deep stacks, 2,000 events, 500 samples and an exit."""
    dice = random.Random(0)
    trace = Trace()
    stacks = []
    for index in range(300):
        native = [(f"{TORCH}/lib/libtorch_cpu.so", dice.randrange(400) << 12) for _ in range(60)]
        inner = [(f"{TORCH}/nn/modules/module.py", "call", dice.randrange(50)) for _ in range(20)]
        stacks.append(trace.stack(*inner, ("/job/train.py", "forward", index), native=native))
    live = []
    for _ in range(500):
        live += [
            trace.allocate(dice.randrange(1, 40) * 2 * MIB, dice.choice(stacks)) for _ in "abc"
        ]
        trace.free(live.pop(dice.randrange(len(live))))
        held = sum(block[0] for block in live)
        trace.sample(held, held + 600 * MIB, resident=dice.randrange(1 << 30))
    if is_refused:
        trace.refusal(stacks[0], held)
    trace.exit(1)
    return b"".join(trace.parts[1:])


def files(machine):
    records = [rank_records(is_refused) for is_refused in (False, True)]
    folders = [machine.new_folder(), machine.new_folder()]
    for folder, count in zip(folders, (102, 1024), strict=True):
        folder.mkdir()
        for rank in range(count):
            trace = opening(100 + rank, rank) + records[rank % 100 == 77]
            (folder / f"{rank}.cuwhy").write_bytes(trace)
    compare("102 and 1,024 ranks, crafted", *folders)


def waits(machine):
    grids = [stalled_grid(machine.new_folder(), size, 37) for size in (410, 4096)]
    compare("410 and 4,096 ranks in a grid that waits for one, crafted", *grids)
    pipelines = [stalled_pipeline(machine.new_folder(), size) for size in (410, 4096)]
    compare("410 and 4,096 ranks in one chain of waits, crafted", *pipelines)


def report(machine):
    events(machine)
    files(machine)
    waits(machine)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(Machine(Path(scratch), real=False))
