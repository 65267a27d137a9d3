"""torch_step.py WORK [history | tiny]: a step of PyTorch's, timed on request.

Each line of input is a number of steps, and is answered with the nanoseconds of the last; the
others warm the caches. After the number may come settings for the running shim, as VARIABLE=value.
With "history", PyTorch records its memory history."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import torch


def resnet():
    """Launch-bound."""
    import torchvision

    model = torchvision.models.resnet18().cuda()
    images = torch.randn(8, 3, 64, 64, device="cuda")
    labels = torch.arange(8, device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    return training(optimizer, lambda: torch.nn.functional.cross_entropy(model(images), labels))


def llama():
    from transformers.models.llama.modeling_llama import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
    with torch.device("cuda"):
        return LlamaForCausalLM(LlamaConfig(num_hidden_layers=8, **sizes)).bfloat16()


def transformer():
    model = llama()
    batch = torch.zeros(16, 1024, dtype=torch.long, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    return training(optimizer, lambda: model(batch, labels=batch, use_cache=False).loss)


def generation():
    model, prompt = llama().eval(), torch.zeros(1, 16, dtype=torch.long, device="cuda")
    return lambda: model.generate(prompt, min_new_tokens=4, max_new_tokens=4, pad_token_id=1)


def on_two_ranks(spread):
    """They share the GPU. Rank 0 starts the other, and tells it of each step."""
    rank = int("MEETING_FILE" in os.environ)
    meeting = os.environ.setdefault("MEETING_FILE", f"{tempfile.mkdtemp()}/meeting")
    if rank == 0:
        other = subprocess.Popen([sys.executable, *sys.argv], stdin=subprocess.PIPE, bufsize=0)
    # NCCL refuses two ranks on one GPU unless it takes them for two hosts.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_IB_DISABLE="1", NCCL_RAS_ENABLE="0")
    os.environ.update(NCCL_SOCKET_IFNAME="lo")
    torch.cuda.set_device(0)
    torch.distributed.init_process_group("nccl", f"file://{meeting}", world_size=2, rank=rank)
    width, inner, rows, length = (128, 256, 8, 64) if "tiny" in sys.argv else (256, 1024, 96, 512)
    layers = [torch.nn.TransformerEncoderLayer(width, 4, inner, batch_first=True) for _ in range(6)]
    model = spread(torch.nn.Sequential(*layers).cuda())
    batch = torch.randn(rows, length, width, device="cuda")
    work = training(torch.optim.SGD(model.parameters(), lr=0.01), lambda: model(batch).mean())
    if rank == 0:
        return lambda: (other.stdin.write(b"\n"), work())
    for _ in sys.stdin:
        timed(work)
    os._exit(0)


def ddp():
    return on_two_ranks(torch.nn.parallel.DistributedDataParallel)


def fsdp():
    from torch.distributed.fsdp import fully_shard

    return on_two_ranks(lambda model: [fully_shard(part) for part in (*model, model)][-1])


def training(optimizer, loss):
    """No tensor outlives its step, so a setting can change between any two."""

    def work():
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return work


def timed(work):
    started = time.perf_counter_ns()
    work()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - started


@cache
def shims_settings():
    """The library that changes them, and their address."""
    shim = Path(os.environ["LD_PRELOAD"])
    symbols = subprocess.check_output(["nm", shim], text=True).splitlines()
    (offset,) = [line.split()[0] for line in symbols if line.endswith(" current_settings")]
    maps = Path("/proc/self/maps").read_text().splitlines()
    start = next(line.split("-")[0] for line in maps if line.endswith(shim.name))
    library = ctypes.CDLL(shim.parent / "gpu/libswitch.so")
    library.switch_setting.restype = ctypes.c_bool
    return library, ctypes.c_void_p(int(start, 16) + int(offset, 16))


def switch(setting):
    library, address = shims_settings()
    assert library.switch_setting(address, *setting.encode().split(b"=")), setting


if "history" in sys.argv:
    torch.cuda.memory._record_memory_history(max_entries=100_000)
step = globals()[sys.argv[1]]()
for _ in range(5):
    timed(step)
print("ready", flush=True)
for line in sys.stdin:
    count, *settings = line.split()
    for each in settings:
        switch(each)
    times = [timed(step) for _ in range(int(count))]
    print(times[-1], flush=True)
