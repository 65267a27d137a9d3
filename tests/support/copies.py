"""Copies of a real trace, as the ranks of other hosts would have written them."""

import itertools
import struct

from crafted import record
from harmless import HEADER_BYTES, records

PROCESS, TALLY, EXIT, REAPED = 1, 7, 13, 14
EPOCH_S = 1_700_000_000
SERIALS = itertools.count(1)


def nanoseconds(seconds):
    return round(seconds * 1e9)


def slurm_task(rank, size, job=7, step=0, **more):
    step = {"SLURM_JOB_ID": job, "SLURM_STEP_ID": step, "SLURM_STEP_NUM_TASKS": size}
    return {**step, "SLURM_PROCID": rank, "SLURM_LOCALID": rank % 8, **more}


def torchrun_worker(rank, size, agent, per_host=2, restarts=0, port=29500):
    """As torchrun sets them where its hosts meet at a fixed address."""
    folder = f"/tmp/torchelastic_{agent}/none_{agent}/attempt_{restarts}/{rank % per_host}"
    return {
        "RANK": rank,
        "LOCAL_RANK": rank % per_host,
        "GROUP_RANK": rank // per_host,
        "WORLD_SIZE": size,
        "MASTER_ADDR": "node0",
        "MASTER_PORT": port,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": restarts,
        "TORCHELASTIC_ERROR_FILE": f"{folder}/error.json",
    }


class Original:
    def __init__(self, path):
        data = path.read_bytes()
        self.header = data[:HEADER_BYTES]
        own = (PROCESS, EXIT, REAPED)
        self.records = [data[at : at + size] for at, kind, size in records(data) if kind not in own]

    def copy(
        self,
        folder,
        variables,
        host="node0",
        boot=None,
        pid=None,
        parent=1,
        run=None,
        began=0,
        failed=1,
        ended=2,
        status=None,
        signal=None,
    ):
        """Times are seconds by the host's clock: `began` from a fixed date, the others from that.
        With neither a status nor a signal, the trace has no end."""
        folder.mkdir(exist_ok=True)
        serial = next(SERIALS)
        pid = pid or 100 + serial
        process = {
            1: pid,
            2: parent,
            3: nanoseconds(EPOCH_S) + nanoseconds(began),
            4: host,
            5: run or f"run-{serial}",
            7: "train",
            8: [{1: f"{name}={value}"} for name, value in variables.items()],
            9: f"pid:[1] {boot or host}",
            11: 1,
        }
        times = struct.pack("<3Q", *[nanoseconds(failed)] * 3)
        parts = [self.header, record(PROCESS, process)]
        parts += [
            record(TALLY, each[8:40] + times) if each[0] == TALLY else each for each in self.records
        ]
        if status is not None:
            parts.append(record(EXIT, {1: nanoseconds(ended), 2: status}))
        if signal is not None:
            parts.append(record(REAPED, {2: int(signal), 3: 1, 5: nanoseconds(ended)}))
        (folder / f"{host}-{pid}-{serial}.cuwhy").write_bytes(b"".join(parts))
