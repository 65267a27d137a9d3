"""Traces of ranks in NCCL's collectives, made record by record. Each host has 8 ranks, and a clock
that is hours off from the others'."""

import signal

from crafted import Records

SECOND = 10**9
ALL_REDUCE, SEND, RECEIVE = 0, 8, 9
QUEUED, RUNNING, FINISHED = range(3)
QUIET, IN_COLLECTIVE = 1, 3
FLOAT32 = 7
ROW = 8
STEPS = 1203
STILL_AT = 3600 * SECOND


class RankTrace(Records):
    def __init__(self, rank, size):
        host = rank // ROW
        variables = [f"SLURM_PROCID={rank}", f"SLURM_NTASKS={size}", f"SLURM_STEP_NUM_TASKS={size}"]
        variables += ["SLURM_JOB_ID=7", "SLURM_STEP_ID=0"]
        started = 1_700_000_000 * SECOND + host * 37 % 11 * 3600 * SECOND
        super().__init__(
            1000 + rank, started, f"node{host}", f"run{rank}", "train.py", variables, 1
        )
        self.slots = 0

    def line(self, number):
        return self.add_stack([], [("/job/train.py", "step", number)])

    def communicator(
        self, name, size, rank, entered, waits, kind=ALL_REDUCE, peer=None, peers=(), last=None
    ):
        """With `waits`, the last of those that it has entered is unfinished. `last` has other
        tags for that one."""
        stack = self.line(60 + self.slots)
        operations = [
            {1: kind, 2: number, 3: 1024, 4: FLOAT32, 6: peer, 7: stack, 9: 3 * number + self.slots}
            | {8: RUNNING if waits and number == entered else FINISHED}
            for number in range(entered - 15, entered + 1)
        ]
        operations[-1] |= last or {}
        count = entered if kind == ALL_REDUCE else 0
        side = {1: self.slots, 2: STILL_AT, 3: name, 4: size, 5: rank, 6: 0, 8: 0, 9: count}
        side |= {10: max(count - waits, 0), 12: 0, 13: 0, 14: 1, 17: STILL_AT}
        self.add(29, {1: side, 2: operations, 3: [dict(enumerate(each, 1)) for each in peers]})
        self.slots += 1

    def stand_still(self, is_waiting, seconds=300, thrown=None):
        """Then the scheduler ends it, or a C++ exception with that message."""
        now = STILL_AT + int(seconds * SECOND)
        state = IN_COLLECTIVE if is_waiting else QUIET
        self.add(27, {1: now, 2: state, 3: now - STILL_AT, 4: int(is_waiting and seconds >= 300)})
        if not is_waiting:
            thread = {2: 1, 4: "D", 5: "read", 6: "/data/7.tar", 9: {1: self.line(31)}}
            self.add(28, {1: now, 2: 1, 3: [thread]})
        abort = {2: int(signal.SIGABRT), 9: {1: "St13runtime_error", 4: thrown}}
        self.add(26, {1: now, **(abort if thrown else {2: int(signal.SIGTERM)})})


def stalled_grid(folder, size, stalled, seconds=300):
    """Its row waits for the stalled rank, the other columns for that row, and its own for all."""
    for rank in range(size):
        row, column = divmod(rank, ROW)
        rows = len(range(column, size, ROW))
        level = 0 if rank == stalled else 1 if row == stalled // ROW else 2
        trace = RankTrace(rank, size)
        row_size = min(ROW, size - row * ROW)
        trace.communicator(100 + row, row_size, column, STEPS + (level > 0), level == 1)
        trace.communicator(10 + column, rows, row, STEPS + (level > 1), level == 2)
        trace.communicator(1, size, rank, STEPS, False)
        trace.stand_still(level > 0, seconds)
        trace.save(folder / f"{rank}.cuwhy")
    return folder


def stalled_pipeline(folder, size):
    """Each rank waits to receive from the next, and the last has stalled."""
    for rank in range(size):
        trace = RankTrace(rank, size)
        waits = rank < size - 1
        peers = [(rank - 1, STEPS, 0)] * (rank > 0) + [(rank + 1, 0, STEPS + 1)] * waits
        kind, peer = (RECEIVE, rank + 1) if waits else (SEND, rank - 1)
        trace.communicator(1, size, rank, STEPS + waits, waits, kind, peer, peers)
        trace.stand_still(waits)
        trace.save(folder / f"{rank}.cuwhy")
    return folder
