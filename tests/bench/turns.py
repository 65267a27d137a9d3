"""Measuring in turns. A machine's speed drifts by far more than the shim costs, so live processes
take short turns, and each is compared with its partner's, right beside it."""

import contextlib
import os
import random
import statistics
import subprocess
from pathlib import Path

RESAMPLINGS = 2000
RUNS = 20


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

    def pin(self, cores):
        """The shim's watcher stays free, as it is on any machine with a core to spare."""
        for thread in os.listdir(f"/proc/{self.child.pid}/task"):
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                if Path(f"/proc/{thread}/comm").read_text() != "cuwhy\n":
                    os.sched_setaffinity(int(thread), cores)

    def ask(self, order):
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


def take_turns(teams, order, turns, cores):
    """For each team, each worker's answers. The teams' first workers take their turns together, in
    a shuffled order, then the second ones, and so on. A first turn only warms up."""
    chooser = random.Random(0)
    groups = list(zip(*teams, strict=False))
    answers = {worker: [] for group in groups for worker in group}
    for worker in answers:
        worker.pin(cores)
    for _ in range(turns + 1):
        for group in groups:
            for worker in chooser.sample(group, len(group)):
                answers[worker].append(worker.ask(order))
    return [[answers[worker][1:] for worker in team[: len(groups)]] for team in teams]


def switch_in_turns(worker, orders, turns, cores):
    """For each order, the answers to it. Each turn has all the orders, shuffled."""
    chooser = random.Random(0)
    answers = [[] for _ in orders]
    worker.pin(cores)
    for _ in range(turns):
        for i in chooser.sample(range(len(orders)), len(orders)):
            answers[i].append(worker.ask(orders[i]))
    return answers


def in_runs(answers):
    return [answers[start::RUNS] for start in range(min(RUNS, len(answers)))]


def show(work, plain_runs, other_runs):
    """Each run gives the median of its pairs' ratios. Shown are their mean, and its 90% interval by
    resampling the runs: a process is a little faster or slower than its twin for all its life.
    Times that come in no runs are dealt out into some."""
    chooser = random.Random(0)
    if not isinstance(plain_runs[0], list):
        plain_runs, other_runs = in_runs(list(plain_runs)), in_runs(list(other_runs))
    ratios = [
        statistics.median(other / plain for plain, other in zip(*runs, strict=True))
        for runs in zip(plain_runs, other_runs, strict=True)
    ]
    means = [statistics.fmean(chooser.choices(ratios, k=len(ratios))) for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(means, n=20)
    plain, ratio = statistics.median(sum(plain_runs, [])), statistics.fmean(ratios)
    print(f"{work:48}{plain / 1000:12.2f} us {ratio:7.4f}x ({low:.4f} to {high:.4f})", flush=True)
