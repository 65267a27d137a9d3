"""A Triton kernel for torch_faults.py. It reads its offset, so one compilation serves for all."""

import triton
import triton.language as tl


@triton.jit
def store_far(values, offset):
    tl.store(values + tl.load(offset), 1.0)
