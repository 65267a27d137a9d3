"""grid.py FOLDER WAY RANK COLUMNS: one rank of a job on the simulated NCCL, through ctypes.

The ranks form a grid, with a communicator for each row, each column and the whole. At one step,
RANK goes wrong in that WAY, at the line with that comment.
"""

import ctypes
import os
import resource
import signal
import sys
import time
from ctypes import byref, c_int, c_size_t, c_void_p

FOLDER, WAY, BAD_RANK, COLUMNS = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
STEPS, BAD_STEP = 6, 3
FLOAT32, SUM, IN_PROGRESS = 7, 0, 7


def variable(*names):
    return int(next(os.environ[name] for name in names if name in os.environ))


RANK = variable("OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "RANK")
SIZE = variable("OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS", "WORLD_SIZE")


class UniqueId(ctypes.Structure):
    _fields_ = [("secret", ctypes.c_char * 128)]


class Config(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("magic", c_int), ("version", c_int), ("blocking", c_int)]


def goes_wrong(way, step=BAD_STEP):
    return (way, BAD_RANK, BAD_STEP) == (WAY, RANK, step)


def check(status, comm=None):
    result = c_int(status)
    while result.value == IN_PROGRESS:
        nccl.ncclCommGetAsyncError(comm or world, byref(result))
    if result.value:
        raise RuntimeError(f"status {result.value}")


def meet_on_host():
    """So that a slow start is not a hang."""
    os.mkdir(f"{FOLDER}/{RANK}.here")
    while sum(name.endswith(".here") for name in os.listdir(FOLDER)) < SIZE:
        time.sleep(0.1)


def split(color):
    child = c_void_p()
    check(nccl.ncclCommSplit(world, color, RANK, byref(child), config))
    return child


def arguments(count, comm):
    return buffer, buffer, c_size_t(count), FLOAT32, SUM, comm, stream


def message(count, peer):
    return buffer, c_size_t(count), FLOAT32, peer % SIZE, world, stream


def load(step):
    if goes_wrong("loader", step) or goes_wrong("exchange", step):
        time.sleep(600)  # loader
    if goes_wrong("raises", step):
        raise ValueError("a bad row")  # raises
    if goes_wrong("segfaults", step):
        ctypes.memset(0, 0, 1)  # segfaults
    if goes_wrong("outgrows", step):
        size = c_size_t(1 << 50)
        failed = cudart.cudaMalloc(byref(c_void_p()), size)  # outgrows
        sys.exit(failed)
    if goes_wrong("killed", step):
        os.kill(os.getpid(), signal.SIGKILL)
    if goes_wrong("leaves", step):
        sys.exit(0)


def pass_on(step):
    if WAY == "receives_first" and step == BAD_STEP:
        check(nccl.ncclRecv(*message(8, RANK - 1)))  # receives_first
        check(nccl.ncclSend(*message(8, RANK + 1)))
    nccl.ncclGroupStart()
    nccl.ncclSend(*message(8, RANK + 1))  # exchange
    nccl.ncclRecv(*message(8, RANK - 1))
    check(nccl.ncclGroupEnd())


def train(step):
    load(step)
    if WAY in ("healthy", "nonblocking", "exchange", "receives_first"):
        pass_on(step)
    if not goes_wrong("skips", step):
        count = 2048 if goes_wrong("size", step) else 1024
        check(nccl.ncclAllReduce(*arguments(count, row)), row)  # row
    check(nccl.ncclReduceScatterConfig(*arguments(256, column), None), column)  # column
    check(nccl.ncclAllReduce(*arguments(4096, world)))  # gradients
    if not goes_wrong("skips_loss", step):
        check(nccl.ncclAllReduce(*arguments(1, world)))  # loss
    check(cudart.cudaStreamSynchronize(stream))


signal.alarm(300)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cudart, nccl = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libnccl.so.2")
meet_on_host()
world, buffer, stream = c_void_p(), c_void_p(), c_void_p()
check(cudart.cudaMalloc(byref(buffer), c_size_t(1 << 20)))
check(cudart.cudaStreamCreate(byref(stream)))
if goes_wrong("late"):
    time.sleep(600)  # late
config = byref(Config(ctypes.sizeof(Config), 0, 0, WAY != "nonblocking"))
unique = UniqueId(f"the secret of {FOLDER[-100:]}".encode())
check(nccl.ncclCommInitRankConfig(byref(world), SIZE, unique, RANK, config))  # creation
row, column = split(RANK // COLUMNS), split(RANK % COLUMNS)
for step in range(10**9 if WAY == "endless" else STEPS):
    train(step)
    time.sleep(0.2 if WAY == "endless" else 0)
for each in row, column, world:
    check(nccl.ncclCommDestroy(each))
