"""Faults on the simulated GPU, by the name of the way. A comment marks each launch that matters."""

import ctypes
import os
import sys
import threading
import time
from ctypes import byref, c_void_p
from functools import partial

LOSS = "_ZN2at6native16nll_loss_forwardIffEEvPT_"
SCATTER = "_ZN2at6native34_scatter_gather_elementwise_kernelILi128EEEvi"
OTHERS = [f"other_{i}" for i in range(40)]
KERNELS = {
    **dict.fromkeys(OTHERS, ""),
    "add": "",
    "scale": "",
    "wild": "// faults",
    "spin": "// spins for ever",
    LOSS: "// asserts /src/Loss.cu|250|nll_loss_forward|t >= 0 && t < n_classes",
    SCATTER: "// asserts Scatter.cu|144|operator()|idx_dim >= 0 && idx_dim < index_size",
}
PTX = ".version 7.0\n" + "".join(f".entry {k}()\n{{\n{body}\n}}\n" for k, body in KERNELS.items())
NON_BLOCKING = 1
SHARED_BYTES = 64
cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    if status:
        sys.exit(f"{name}: {status}")


def make(name, *arguments):
    made = c_void_p()
    call(name, byref(made), *arguments)
    return made


class Context:
    def __init__(self, device=0):
        self.handle = make("cuCtxCreate_v2", 0, device)
        self.module = make("cuModuleLoadData", PTX.encode())

    def launcher(self, name, stream=None, launch=cuda.cuLaunchKernel):
        """It is no function of Python's, so a launch has the line that calls it."""
        kernel = make("cuModuleGetFunction", self.module, name.encode())
        return partial(launch, kernel, 1, 1, 1, 1, 1, 1, SHARED_BYTES, stream, None, None)


def amid_others(context, name, stream=None, **options):
    add, scale, bad = (context.launcher(each, stream, **options) for each in ("add", "scale", name))
    # Many changes of line, which use up the marks that a program gets for those.
    for _ in range(150):
        add()
        scale()
    bad()  # bad
    for _ in range(110):
        add()
        scale()


def plain(name="wild"):
    amid_others(Context(), name)


def label():
    plain(LOSS)


def gather():
    plain(SCATTER)


def per_thread():
    context = Context()

    def work():
        call("cuCtxSetCurrent", context.handle)
        amid_others(context, "wild", launch=cuda.cuLaunchKernel_ptsz)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def configured():
    """By cuLaunchKernelEx, whose stream is inside a struct."""

    class Config(ctypes.Structure):
        _fields_ = [("shape", ctypes.c_uint * 7), ("stream", c_void_p), ("rest", c_void_p * 2)]

    module = Context().module
    config = Config((1, 1, 1, 1, 1, 1, SHARED_BYTES), make("cuStreamCreate", NON_BLOCKING))
    for name in ["add"] * 3 + ["wild", "add"]:
        kernel = make("cuModuleGetFunction", module, name.encode())
        cuda.cuLaunchKernelEx(byref(config), kernel, None, None)  # configured


def two_streams():
    context = Context()
    context.launcher("spin", make("cuStreamCreate", NON_BLOCKING))()  # spin
    amid_others(context, "wild", make("cuStreamCreate", NON_BLOCKING))


def many_streams():
    context = Context()
    for _ in range(200):
        stream = make("cuStreamCreate", NON_BLOCKING)
        context.launcher("add", stream)()
        call("cuStreamDestroy_v2", stream)
    stream = make("cuStreamCreate", NON_BLOCKING)
    amid_others(context, "wild", stream)
    call("cuStreamDestroy_v2", stream)


def crowd():
    """Threads share one stream."""
    context = Context()
    add, wild = context.launcher("add"), context.launcher("wild")

    def work(is_guilty):
        call("cuCtxSetCurrent", context.handle)
        for i in range(200):
            (wild if is_guilty and i == 100 else add)()  # crowd

    threads = [threading.Thread(target=work, args=(i == 0,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def backward():
    """Over the imitation of PyTorch. Without marks, all of the pass is among the candidates."""
    import torch

    model = torch.nn.Linear(8, 8).cuda()
    loss = torch.nn.functional.mse_loss(model(torch.randn(8, 8, device="cuda")))
    call("cuCtxSynchronize")
    loss.backward()  # backward
    module = make("cuModuleLoadData", PTX.encode())
    wild = make("cuModuleGetFunction", module, b"wild")
    cuda.cuLaunchKernel(wild, 1, 1, 1, 1, 1, 1, 0, None, None, None)


def varied():
    """More kernels than there may be candidates, each of them often."""
    context = Context()
    others = [context.launcher(name) for name in OTHERS for _ in range(3)]
    for launch in [*others * 2, context.launcher("wild"), *others]:
        launch()  # varied


def in_a_library():
    """$CUBLAS launches the kernel that it is given. The words after it fill its signature."""
    module, product = Context().module, ctypes.CDLL(os.environ["CUBLAS"]).cublasSgemm_v2
    names = [*OTHERS[: int(os.environ["OTHERS"])] * 2, "wild"]
    for kernel in [make("cuModuleGetFunction", module, name.encode()) for name in names]:
        product(kernel, *[0] * 13)  # library


def in_two_calls():
    """The second call's only kernel is also one of the first's."""
    module, library = Context().module, ctypes.CDLL(os.environ["CUBLAS"])
    kernels = [make("cuModuleGetFunction", module, name.encode()) for name in [*OTHERS, "wild"]]
    work = [(library.cublasSgemm_v2, kernel) for kernel in kernels]
    work.insert(1, (library.cublasDgemm_v2, kernels[0]))
    for product, kernel in work:
        product(kernel, *[0] * 13)


def beside_capture():
    """While one stream is captured, a known one and a new one get work."""
    context = Context()
    captured, known, new = (make("cuStreamCreate", NON_BLOCKING) for _ in range(3))
    adds = [context.launcher("add", stream) for stream in (known, new, captured)]
    adds[0]()
    call("cuStreamBeginCapture_v2", captured, 0)
    for add in adds * 200:
        add()
    call("cuStreamEndCapture", captured, byref(c_void_p()))


def unloaded():
    context = Context()
    amid_others(context, "wild")
    cuda.cuModuleUnload(context.module)


def graph(name="wild"):
    context = Context()
    stream = make("cuStreamCreate", NON_BLOCKING)
    context.launcher("add", stream)()
    call("cuStreamSynchronize", stream)
    call("cuStreamBeginCapture_v2", stream, 0)
    amid_others(context, name, stream)
    captured = c_void_p()
    call("cuStreamEndCapture", stream, byref(captured))
    replay = make("cuGraphInstantiateWithFlags", captured, ctypes.c_uint64(0))
    cuda.cuGraphLaunch(replay, stream)  # replay


def graph_label():
    graph(LOSS)


def until_refused(context=None):
    """The fault is first seen by a launch: the guilty one only if launches block."""
    context = context or Context()
    add, wild = context.launcher("add"), context.launcher("wild")
    add()
    status = wild()  # refused
    while not status:
        status = add()
    sys.exit(f"cuLaunchKernel: {status}")


def beside_a_blocked_launch():
    context = Context()
    spin = context.launcher("spin", make("cuStreamCreate", NON_BLOCKING))

    def launch():
        call("cuCtxSetCurrent", context.handle)
        spin()  # beside

    thread = threading.Thread(target=launch, daemon=True)
    thread.start()
    # Only its launch sleeps for that many looks in a row.
    asleep = 0
    while asleep < 50:
        time.sleep(0.001)
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            asleep = asleep + 1 if stat.read().rpartition(")")[2].split()[0] == "S" else 0
    until_refused(context)


def blocking_after_init():
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    until_refused()


def blocking_after_context():
    context = Context()
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    until_refused(context)


def blocking_removed():
    del os.environ["CUDA_LAUNCH_BLOCKING"]
    until_refused()


def new_context():
    """The first context's fault is handled, and has no part in the second's."""
    first = Context()
    first.launcher(LOSS)()
    cuda.cuCtxSynchronize()
    call("cuCtxDestroy_v2", first.handle)
    plain()


def other_context():
    """A failure in a sound context, beside a poisoned one."""
    Context().launcher("wild")()
    cuda.cuCtxSynchronize()
    Context(1)
    make("cuMemAlloc_v2", ctypes.c_size_t(1 << 50))


def forked():
    """The parent must keep the page that the GPU writes to."""
    context = Context()
    add = context.launcher("add")
    add()
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    amid_others(context, "wild")


call("cuInit", 0)
globals()[sys.argv[1]]()
call("cuCtxSynchronize")
