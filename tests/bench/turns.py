"""Measuring in turns. One process differs from the next by more than the shim costs, so each
variant is a team of live processes, which take short turns in a shuffled order."""

import contextlib
import os
import random
import statistics
import subprocess

RESAMPLINGS = 2000


class Worker:
    """A program that prints "ready", and answers each line with a number."""

    def __init__(self, machine, words, shim, **variables):
        self.folder = machine.new_folder()
        self.log = self.folder.with_suffix(".log")
        with self.log.open("w") as log:
            self.child = subprocess.Popen(
                machine.command(words),
                env=machine.environment(self.folder if shim else None, variables),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def read(self):
        line = self.child.stdout.readline()
        if not line[:1].isdigit() and line != "ready\n":
            raise SystemExit(f"{self.child.args} failed:\n{line}{self.log.read_text()}")
        return line

    def ask(self, order, cores=None):
        if cores:
            for thread in os.listdir(f"/proc/{self.child.pid}/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cores)
        print(order, file=self.child.stdin, flush=True)
        return float(self.read())


@contextlib.contextmanager
def at_work(teams):
    workers = [worker for team in teams.values() for worker in team]
    try:
        for worker in workers:
            worker.read()
        yield teams
    finally:
        for worker in workers:
            worker.child.kill()
            worker.child.communicate()


def take_turns(teams, order, turns, cores=None):
    """For each team, the median answer of each worker. A first turn only warms up."""
    answers = {worker: [] for team in teams.values() for worker in team}
    shuffler = random.Random(0)
    for _ in range(turns + 1):
        for worker in shuffler.sample(list(answers), len(answers)):
            answers[worker].append(worker.ask(order, cores))
    return {
        name: [statistics.median(answers[worker][1:]) for worker in team]
        for name, team in teams.items()
    }


def show(work, plain_ns, other_ns):
    """The ratio of the medians, with its 90% interval by resampling."""
    chooser = random.Random(0)

    def resampled(times):
        return statistics.median(chooser.choices(times, k=len(times)))

    ratios = [resampled(other_ns) / resampled(plain_ns) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(ratios, n=20)
    plain = statistics.median(plain_ns)
    ratio = statistics.median(other_ns) / plain
    print(f"{work:44}{plain / 1000:12.2f} us {ratio:7.3f}x ({low:.3f} to {high:.3f})", flush=True)
