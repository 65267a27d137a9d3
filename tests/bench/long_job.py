"""long_job.py SCALE: makes tensors as a training job does, SCALE times as many from as many lines.

Each line of input is a number of seconds to train for, at least one step. It is answered with the
size of the largest trace so far."""

import ctypes
import itertools
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

SCALE = int(sys.argv[1])
LINES, LASTING = 300 * SCALE, 2000 * SCALE
POOL_BYTES = 1 << 30
ON_GPU_0 = 1

cudart = ctypes.CDLL("libcudart.so.13")
ctypes.CDLL("libc10.so", ctypes.RTLD_GLOBAL)
report = ctypes.CDLL(None)["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
report.argtypes = [ctypes.c_int64] * 4 + [ctypes.c_uint16]
pool = ctypes.c_void_p()
assert cudart.cudaMalloc(ctypes.byref(pool), ctypes.c_size_t(POOL_BYTES)) == 0
sizes = []
allocated = 0

# As a framework's, so that the line which calls it is the user's.
TENSORS = """
def make(size):
    global allocated
    sizes.append(size)
    allocated += size
    report(pool.value + allocated - size, size, allocated, POOL_BYTES, ON_GPU_0)

def free():
    global allocated
    size = sizes.pop()
    allocated -= size
    report(pool.value + allocated, -size, allocated, POOL_BYTES, ON_GPU_0)
"""
names = globals()
exec(compile(TENSORS, "/lib/site-packages/torch/tensors.py", "exec"), names)
source = "def forward():\n" + "".join(f"    make({512 * (1 + i % 50)})\n" for i in range(LINES))
exec(compile(source, "model.py", "exec"), names)


def step():
    names["forward"]()
    assert cudart.cudaMemset(pool, 0, ctypes.c_size_t(4)) == cudart.cudaDeviceSynchronize() == 0
    while len(sizes) > LASTING:
        names["free"]()


def trace_bytes():
    for path in Path(os.environ.get("CUWHY_DIR", os.devnull)).glob("*.cuwhy"):
        with suppress(FileNotFoundError):
            return path.stat().st_size
    return 0


for size in itertools.islice(itertools.cycle(range(512, 20000, 512)), LASTING):
    names["make"](size)
print("ready", flush=True)
largest = 0
for line in sys.stdin:
    end = time.monotonic() + int(line)
    while True:
        step()
        largest = max(largest, trace_bytes())
        if time.monotonic() >= end:
            break
    print(largest, flush=True)
