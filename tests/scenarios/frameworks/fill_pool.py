"""fill_pool.py torch_fill|cupy_fill|jax_fill: makes arrays until the framework refuses one, and
prints what it says of the card, as JSON."""

import json
import os
import sys

from small_card import by_nvml

PIECE = 32 << 20
MOST_PIECES = 512  # a limit that doesn't work must not fill a card that is shared


def fill(make, refusal):
    arrays = []
    try:
        while len(arrays) < MOST_PIECES:
            arrays.append(make())
    except refusal as error:
        return {"bytes": len(arrays) * PIECE, "error": str(error), "nvml": by_nvml()}
    raise AssertionError("nothing was refused")


def torch_fill():
    import torch

    free, total = torch.cuda.mem_get_info()
    seen = fill(
        lambda: torch.empty(PIECE, dtype=torch.uint8, device="cuda"), torch.OutOfMemoryError
    )
    totals = [total, torch.cuda.get_device_properties(0).total_memory]
    return {**seen, "totals": totals, "pool": free}


def cupy_fill():
    import cupy

    free, total = cupy.cuda.runtime.memGetInfo()
    pool = cupy.get_default_memory_pool()
    pool.set_limit(fraction=0.5)
    totals = [
        total,
        cupy.cuda.runtime.getDeviceProperties(0)["totalGlobalMem"],
        2 * pool.get_limit(),
    ]
    pool.set_limit(size=0)
    seen = fill(lambda: cupy.empty(PIECE, "uint8"), cupy.cuda.memory.OutOfMemoryError)
    return {**seen, "totals": totals, "pool": free}


def jax_fill():
    """Its pool takes three quarters of the card."""
    os.environ.pop("XLA_PYTHON_CLIENT_PREALLOCATE", None)
    import jax

    limit = jax.devices()[0].memory_stats()["bytes_limit"]
    seen = fill(
        lambda: jax.numpy.ones(PIECE, "uint8").block_until_ready(), (RuntimeError, ValueError)
    )
    return {**seen, "totals": [limit * 4 // 3], "pool": limit}


print(json.dumps(globals()[sys.argv[1]]()))
