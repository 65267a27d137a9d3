"""Two NCCL ranks under torchrun that share GPU 0. At one step, rank 1 goes wrong in the way that
the argument names, at the line with that comment. "healthy" trains with DDP, and then FSDP."""

import ctypes
import hashlib
import os
import resource
import signal
import sys
import time

import torch
import torch._dynamo  # DDP imports it, which takes seconds: not while the other rank waits
import torch.distributed as dist

WAY, RANK = sys.argv[1], int(os.environ["RANK"])
STEPS, BAD_STEP = 5, 3
MIB = 1 << 20


def goes_wrong(way, step):
    return (way, 1, step) == (WAY, RANK, BAD_STEP)


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        if goes_wrong("loader", step):
            time.sleep(600)  # loader
        return torch.randn(64, generator=torch.Generator().manual_seed(2 * step + RANK))


def new_model():
    torch.manual_seed(0)
    layers = torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 8)
    return torch.nn.Sequential(*layers).cuda()


def learn(model, rows):
    loss = model(rows.cuda()).square().mean()
    loss.backward()  # gradients
    with torch.no_grad():
        for weights in model.parameters():
            weights.sub_(weights.grad, alpha=0.1)
            weights.grad = None
    return loss.detach()


def die(step):
    if goes_wrong("raises", step):
        raise ValueError("a bad row")  # raises
    if goes_wrong("segfaults", step):
        ctypes.memset(0, 0, 1)  # segfaults
    if goes_wrong("outgrows", step):
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # outgrows
    if goes_wrong("killed", step):
        os.kill(os.getpid(), signal.SIGKILL)


def train(model):
    for step, rows in enumerate(torch.utils.data.DataLoader(Rows())):
        die(step)
        loss = learn(model, rows)
        if (WAY, step) == ("size", BAD_STEP):
            dist.all_reduce(torch.empty((1 + RANK) * 8 * MIB, device="cuda"))  # size
        if not goes_wrong("skips", step):
            dist.all_reduce(loss)  # skips
        loss.item()


def print_digest(name, tensors):
    values = repr([tensor.tolist() for tensor in tensors])
    os.write(1, f"{name} {RANK} {hashlib.sha256(values.encode()).hexdigest()}\n".encode())


def train_sharded():
    from torch.distributed.fsdp import fully_shard

    model = new_model()
    for part in (model[0], model[2], model):
        fully_shard(part)
    train(model)
    print_digest("fsdp", [weights.to_local() for weights in model.parameters()])


# No rank outlives its test, or leaves a core file.
signal.alarm(120)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
# NCCL refuses two ranks on one GPU unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_IB_DISABLE="1", NCCL_RAS_ENABLE="0")
os.environ.update(NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")

# The libraries load and the ranks meet on the host first, so that a slow start is not a hang.
torch.cuda.set_device(0)
learn(new_model(), torch.ones(1, 64)).item()
dist.init_process_group("nccl")
on_host = dist.new_group(backend="gloo")
dist.all_reduce(torch.ones(1), group=on_host)

replicated = torch.nn.parallel.DistributedDataParallel(new_model())
train(replicated)
print_digest("ddp", replicated.parameters())
if WAY == "healthy":
    train_sharded()
score = torch.ones(1, device="cuda")
if not goes_wrong("skips_last", BAD_STEP):
    dist.all_reduce(score)
score.item()
dist.all_reduce(torch.ones(1), group=on_host)  # skips_last
dist.destroy_process_group()
