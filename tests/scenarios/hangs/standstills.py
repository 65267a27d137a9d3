"""Ways for GPU work to stand still, or only to seem to, on the simulated GPU. The argument names
one. What waits goes on once there is a file named "go". It runs on Python 3.7 and later."""

import ctypes
import itertools
import multiprocessing
import os
import queue
import selectors
import sys
import threading
import time
from ctypes import byref, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
RANK = int(os.environ.get("RANK", "0"))
PTX = b""".version 7.0
.visible .entry step() { ret; }
.visible .entry _Z4spinPf() {
// spins until there is go
}
.visible .entry again() {
// spins until there is go2
}
.visible .entry stray() {
// faults
}
"""


def new(function, *arguments):
    made = c_void_p()
    assert function(byref(made), *arguments) == 0
    return made


def launch(name, stream=None):
    return cuda.cuLaunchKernel(kernels[name], 1, 1, 1, 1, 1, 1, 0, stream, None, None)  # launch


def await_go():
    """In one line, as the watcher may look at any moment."""
    any(os.access("go", os.F_OK) or time.sleep(0.02) for _ in itertools.count())  # await_go


def kernel():
    cuda.cuLaunchKernel(kernels["_Z4spinPf"], 1, 1, 1, 1, 1, 1, 0, None, None, None)  # kernel
    cuda.cuCtxSynchronize()  # waits


def twice():
    kernel()
    launch("again")
    cuda.cuCtxSynchronize()


def then_fails():
    kernel()
    sys.exit(3)


def among_others():
    for name in ["step"] * 40 + ["_Z4spinPf"] + ["step"] * 40:
        launch(name)
    cuda.cuStreamSynchronize(None)


def after_the_last_mark():
    for name in ["step"] * 40 + ["_Z4spinPf"]:
        launch(name)
    cuda.cuCtxSynchronize()


def behind_an_event():
    first, second = new(cuda.cuStreamCreate, 1), new(cuda.cuStreamCreate, 1)
    event = new(cuda.cuEventCreate, 0)
    launch("_Z4spinPf", first)
    cuda.cuEventRecord(event, first)
    cuda.cuStreamWaitEvent(second, event, 0)
    launch("step", second)
    cuda.cuStreamSynchronize(second)


def idle():
    """A server after a request, whose last launches no mark follows."""
    for _ in range(40):
        launch("step")
    await_go()


def compiles():
    launch("step")
    while not os.path.exists("go"):
        sum(range(10000))


def polls():
    launch("step")
    while not os.path.exists("go"):
        cuda.cuCtxSynchronize()


def poisoned():
    """A notebook after a fault: its marks will never pass."""
    for name in ["_Z4spinPf", "stray"] + ["step"] * 200:
        launch(name)
    open("go", "w").close()
    assert cuda.cuCtxSynchronize() != 0
    os.remove("go")
    await_go()


def beside_work():
    """A kernel that is meant to stay, while another stream works."""
    first, second = new(cuda.cuStreamCreate, 1), new(cuda.cuStreamCreate, 1)
    launch("_Z4spinPf", first)
    while not os.path.exists("go"):
        launch("step", second)
        cuda.cuStreamSynchronize(second)


def read_shard():
    with open("shard", "rb", buffering=0) as shard:
        shard.read(1)  # read_shard


def threads():
    def reader():
        read_shard()

    threading.Thread(target=reader, daemon=True).start()
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    kernel()


def worker():
    process = multiprocessing.get_context(sys.argv[2]).Process(target=read_shard, daemon=True)
    process.start()
    process.join()


def one_rank_spins():
    kernel() if RANK == 1 else await_go()


def all_reduce(is_late, wait=lambda nccl, world: None, broadcasts=False):
    class UniqueId(ctypes.Structure):
        _fields_ = [("bytes", ctypes.c_ubyte * 128)]

    nccl = ctypes.CDLL("libnccl.so.2")
    unique = UniqueId()
    if RANK == 0:
        nccl.ncclGetUniqueId(byref(unique))
        with open("id.new", "wb") as file:
            file.write(bytes(unique))
        os.rename("id.new", "id")
    while not os.path.exists("id"):
        time.sleep(0.01)
    with open("id", "rb") as file:
        file.readinto(unique)
    size = int(os.environ["WORLD_SIZE"])
    world = new(nccl.ncclCommInitRank, size, unique, RANK)
    if RANK == 1:
        is_late()
    if broadcasts:
        nccl.ncclBroadcast(None, None, c_size_t(8), 7, 1, world, None)
    else:
        nccl.ncclAllReduce(None, None, c_size_t(8), 7, 0, world, None)
    wait(nccl, world)
    cuda.cuCtxSynchronize()


def late_rank():
    all_reduce(await_go)


def listens():
    """Until the FIFO named "request" is written to."""
    with selectors.DefaultSelector() as selector:
        selector.register(os.open("request", os.O_RDWR), selectors.EVENT_READ)
        selector.select()


def dequeues():
    requests = queue.Queue()
    threading.Thread(target=lambda: requests.put(listens()), daemon=True).start()
    requests.get()


def listens_inside(path):
    eval(compile("listens()", f"/lib/site-packages/{path}", "eval"))


def loads():
    listens_inside("torch/utils/data/dataloader.py")


def awaits_compiler():
    listens_inside("torch/_inductor/async_compile.py")


def evaluates():
    while not os.path.exists("go"):
        launch("step")
        cuda.cuCtxSynchronize()
        time.sleep(0.005)


def then_sleeps():
    listens()
    time.sleep(600)  # then_sleeps


def others_wait():
    all_reduce(globals()[sys.argv[2]], broadcasts=sys.argv[3] == "broadcast")


def gives_up():
    """As PyTorch does at its timeout, and then it takes a while to end."""

    def abort(nccl, world):
        await_go()
        nccl.ncclCommAbort(world)
        time.sleep(0.4)
        sys.exit(1)

    all_reduce(lambda: time.sleep(600), abort)  # gives_up


def rank_in_kernel():
    all_reduce(lambda: launch("_Z4spinPf"))


if __name__ == "__main__":
    cuda.cuInit(0)
    # Ranks start together, so that a slow start is not a hang.
    open(f"started-{RANK}", "w").close()
    for rank in range(int(os.environ.get("WORLD_SIZE", "1"))):
        while not os.path.exists(f"started-{rank}"):
            time.sleep(0.01)
    cuda.cuCtxSetCurrent(new(cuda.cuDevicePrimaryCtxRetain, 0))
    module = new(cuda.cuModuleLoadData, PTX)
    names = "step", "_Z4spinPf", "again", "stray"
    kernels = {name: new(cuda.cuModuleGetFunction, module, name.encode()) for name in names}
    launch("step")
    cuda.cuCtxSynchronize()
    globals()[sys.argv[1]]()
    os.write(1, b"finished\n")  # at once, as ranks share the file
