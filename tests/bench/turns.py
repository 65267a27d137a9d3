"""Measuring in turns. A machine's speed drifts by far more than the shim costs, so live processes
take short turns, and each is compared with its partner's, right beside it."""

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

    def pin(self, cores):
        for thread in os.listdir(f"/proc/{self.child.pid}/task"):
            with contextlib.suppress(ProcessLookupError):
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


def take_turns(plain, other, order, turns, cores):
    """The answers of two teams, pair by pair. A first turn only warms up."""
    pairs = list(zip(plain, other, strict=False))
    for worker in plain + other:
        worker.pin(cores)
    answers = []
    for turn in range(turns + 1):
        for pair in pairs:
            answer = {worker: worker.ask(order) for worker in pair[:: 1 if turn % 2 else -1]}
            answers.append([answer[worker] for worker in pair])
    return zip(*answers[len(pairs) :], strict=True)


def switch_in_turns(team, orders, turns, cores):
    """For each order, the answers to it. Every worker gets them all in each turn, shuffled."""
    chooser = random.Random(0)
    answers = []
    for worker in team:
        worker.pin(cores)
        for _ in range(turns):
            sequence = chooser.sample(range(len(orders)), len(orders))
            answer = {i: worker.ask(orders[i]) for i in sequence}
            answers.append([answer[i] for i in range(len(orders))])
    return zip(*answers, strict=True)


def show(work, plain_ns, other_ns):
    """The median of the pairs' ratios, with its 90% interval by resampling."""
    chooser = random.Random(0)
    ratios = [other / plain for plain, other in zip(plain_ns, other_ns, strict=True)]
    medians = [
        statistics.median(chooser.choices(ratios, k=len(ratios))) for _ in range(RESAMPLINGS)
    ]
    low, *_, high = statistics.quantiles(medians, n=20)
    plain, ratio = statistics.median(plain_ns), statistics.median(ratios)
    print(f"{work:44}{plain / 1000:12.2f} us {ratio:7.4f}x ({low:.4f} to {high:.4f})", flush=True)
