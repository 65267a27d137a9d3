"""Allocations for the programs beside it, with the stack that Python itself sees at each.

Those programs run on every interpreter that is tested, from 3.6 on.
"""

import ctypes
import itertools
import json

from witness import stack

cudart = ctypes.CDLL("libcudart.so.13")
with_gil = ctypes.PyDLL("libcudart.so.13") if hasattr(ctypes, "pythonapi") else cudart
# Large enough to have a stack always, and each known by its size.
sizes = itertools.count(2 << 20, 512)
seen = []


def make_tensors_instead(natives):
    for library in (cudart, with_gil):
        library.cudaMalloc = type(library)(natives).make_tensor


def arguments():
    block = ctypes.c_void_p()
    return block, ctypes.byref(block), ctypes.c_size_t(next(sizes))


def allocate(library=cudart):
    block, into, size = arguments()
    seen.append([size.value, stack(), library.cudaMalloc(into, size)])
    library.cudaFree(block)


def tell():
    print(json.dumps(seen), flush=True)
    del seen[:]
