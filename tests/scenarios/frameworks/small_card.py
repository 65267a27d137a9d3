"""small_card.py CASE: uses the driver and NVML directly, and prints what they say, as JSON."""

import ctypes
import json
import os
import subprocess
import sys
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

MIB = 1 << 20
OUT_OF_MEMORY = 2
PIECE = 16 * MIB
cuda = ctypes.CDLL("libcuda.so.1")


def must(status):
    assert status == 0, status


def start():
    context = c_void_p()
    must(cuda.cuInit(0))
    status = cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
    return status or cuda.cuCtxSetCurrent(context)


def by_cuda():
    free, total, device_total = c_size_t(), c_size_t(), c_size_t()
    must(cuda.cuMemGetInfo_v2(byref(free), byref(total)))
    must(cuda.cuDeviceTotalMem_v2(byref(device_total), 0))
    return {"free": free.value, "total": total.value, "device_total": device_total.value}


def by_nvml():
    nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), c_void_p()
    must(nvml.nvmlInit_v2())
    must(nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(card)))
    first, second = (c_uint64 * 3)(), (c_uint64 * 5)(40 | 2 << 24)
    must(nvml.nvmlDeviceGetMemoryInfo(card, first))
    must(nvml.nvmlDeviceGetMemoryInfo_v2(card, second))
    count, entries = c_uint(256), (c_uint64 * 1024)()
    must(nvml.nvmlDeviceGetComputeRunningProcesses_v2(card, byref(count), entries))
    held = {entries[3 * i] & 0xFFFFFFFF: entries[3 * i + 1] for i in range(count.value)}
    return {"first": list(first), "second": list(second)[1:], "own": held.get(os.getpid())}


def plain(size):
    return cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(size))


def pitched(size):
    rows = c_size_t(size // 4096)
    return cuda.cuMemAllocPitch_v2(byref(c_uint64()), byref(c_size_t()), c_size_t(4096), rows, 4)


def physical(size):
    pinned_on_device_0 = (c_int * 8)(1, 0, 1, 0)
    return cuda.cuMemCreate(byref(c_uint64()), c_size_t(size), pinned_on_device_0, c_uint64(0))


def pooled(size):
    return cuda.cuMemAllocAsync(byref(c_uint64()), c_size_t(size), None)


def fill(allocate):
    """It gives up at 16 GiB, as a limit that doesn't work must not fill a card that is shared."""
    count = 0
    while count < 1024 and (status := allocate(PIECE)) == 0:
        count += 1
    return {"status": status, "bytes": count * PIECE, "cuda": by_cuda(), "nvml": by_nvml()}


def child(*words):
    command = [sys.executable, __file__, *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def family():
    """A parent without CUDA, whose first child fills the card and is killed."""
    holder = child("hold")
    seen = {"held": json.loads(holder.stdout.readline()), "parent": by_nvml()}
    seen["beside"] = json.loads(child("start").communicate()[0])
    holder.kill()
    holder.wait()
    seen["after"] = json.loads(child("start").communicate()[0])
    return seen


def from_pool():
    """What a pool keeps serves a plain request too."""
    block, size = c_uint64(), by_cuda()["free"] // 4 * 3
    must(cuda.cuMemAllocAsync(byref(block), c_size_t(size), None))
    must(cuda.cuMemFreeAsync(block, None))
    again = cuda.cuMemAllocAsync(byref(block), c_size_t(size), None)
    must(cuda.cuMemFreeAsync(block, None))
    must(cuda.cuCtxSynchronize())
    return [again, plain(size), plain(size)]


def main(case):
    if case == "family":
        return family()
    status = start()
    if case == "start":
        return {"status": status, "cuda": None if status else by_cuda()}
    must(status)
    if case == "from_pool":
        return from_pool()
    return fill({"pitched": pitched, "physical": physical, "pooled": pooled}.get(case, plain))


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1])), flush=True)
    if sys.argv[1] == "hold":
        sys.stdin.read()
