"""endings.py STEP...: takes the steps in order, by CUDA's libraries alone. A line that a test
expects has a comment."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time

cudart = ctypes.CDLL("libcudart.so.13")
cuda = ctypes.CDLL("libcuda.so.1")
MIB = 1 << 20
DEVICE_TO_HOST = 2
block = ctypes.c_void_p()


def allocate(mib):
    if cudart.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(mib * MIB)):  # allocate
        raise MemoryError(f"CUDA out of memory. Tried to allocate {mib} MiB")


def start():
    allocate(1)


def outgrow():
    allocate(1 << 20)


def shrug():
    cudart.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 40))


def find_batch_size():
    for mib in (16000, 8000, 4000):
        try:
            return allocate(mib)
        except MemoryError:
            continue


def wrap():
    try:
        outgrow()
    except MemoryError as error:
        raise RuntimeError("the trial failed") from error


def slip_in_handler():
    try:
        outgrow()
    except MemoryError:
        mistake()


def probe():
    cudart.cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))


def insist():
    raise RuntimeError("No CUDA GPUs are available")


def work():
    for _ in range(20000):
        assert cuda.cuMemsetD8_v2(block, 0, ctypes.c_size_t(1)) == 0


def in_thread(step):
    thread = threading.Thread(target=step)
    thread.start()
    thread.join()


def work_in_thread():
    in_thread(lambda: (cudart.cudaFree(None), work()))  # the first binds the context


def start_in_thread():
    in_thread(start)


def compute():
    until = time.process_time() + 1.1
    while time.process_time() < until:
        pass


def probe_or_abort():
    if cudart.cudaGetDeviceCount(ctypes.byref(ctypes.c_int())):
        os.abort()


def say():
    print(os.environ["WORDS"], file=sys.stderr)


def tidy_up():
    """Logs a figure, saves a checkpoint of many tensors, and frees."""
    size, pinned = ctypes.c_size_t(64), ctypes.c_void_p()
    assert cuda.cuMemsetD8_v2(block, 0, size) == 0
    for _ in range(40):
        assert cudart.cudaMallocHost(ctypes.byref(pinned), size) == 0
        assert cudart.cudaMemcpy(pinned, block, size, DEVICE_TO_HOST) == 0
        assert cudart.cudaMemcpyAsync(pinned, block, size, DEVICE_TO_HOST, None) == 0
        assert cudart.cudaDeviceSynchronize() == 0
    assert cudart.cudaFree(block) == 0


def other_gpu():
    cudart.cudaSetDevice(1)
    allocate(8)


def convolve_without_handle():
    ctypes.CDLL("libcudnn.so.9").cudnnCreate(ctypes.byref(ctypes.c_void_p()))
    work()
    raise RuntimeError("DNN library is not found.")


def fault():
    cuda.cuCtxSynchronize()


def mistake():
    return {}["label"]  # mistake


def fail():
    raise ValueError("a bad row")  # fail


def lack_permission():
    raise PermissionError(13, "Permission denied", "/data/gpu_runs/CUDA")


def quote_build():
    raise RuntimeError(
        "the build failed\n"
        "    Traceback (most recent call last):\n"
        '      File "setup.py", line 9, in <module>\n'
        "    OSError: CUDA_HOME environment variable is not set. Please set it to your CUDA"
    )


def lack_cuda():
    raise AssertionError("Torch not compiled with CUDA enabled")  # lack_cuda


def lose_peer():
    raise RuntimeError("NCCL error: remote process exited or there was a network error")


def segfault():
    ctypes.memset(0, 0, 1)  # segfault


def outgrow_in_worker():
    worker = multiprocessing.get_context("spawn").Process(target=outgrow)
    worker.start()
    worker.join()


def start_in_fork():
    worker = multiprocessing.get_context("fork").Process(target=start)
    worker.start()
    worker.join()


def outgrow_in_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(outgrow)


OTHERS = {
    "abort": os.abort,
    "sleep": lambda: time.sleep(1.1),
    "exit": lambda: sys.exit(3),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "term": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for step in sys.argv[1:]:
        (OTHERS.get(step) or globals()[step])()
