"""A CuPy kernel makes an illegal access, which shows long after its launch."""

import cupy
import numpy

# Half a second at 2 GHz, in which the host queues all the rest.
HOLD_CYCLES = 1_000_000_000
LATER_LAUNCHES = 220
SOURCE = """
extern "C" __global__ void hold(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

extern "C" __global__ void store_far(float *values, long long offset)
{
    values[offset] = 1;
}
"""

module = cupy.RawModule(code=SOURCE)
hold, store_far = module.get_function("hold"), module.get_function("store_far")
counter = cupy.zeros(1, dtype=cupy.float32)
# The good round loads every kernel, as a first launch may wait for the GPU.
for bad in (0, 1):
    hold((1,), (1,), (numpy.int64(HOLD_CYCLES * bad),))
    for _ in range(37):
        counter *= 1.5
    store_far((1,), (1,), (counter, numpy.int64(-bad << 40)))  # cupy
    for _ in range(LATER_LAUNCHES):
        counter += 1
    print(f"round {bad}: {LATER_LAUNCHES} more launches", flush=True)
    counter.get()  # seen
