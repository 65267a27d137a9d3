"""train.py WAY [ARGUMENT...]: one way to use PyTorch's imitation, on the simulation's 8 GiB card.

Each function under @way is one. A comment in brackets names a line for the tests."""

import contextlib
import ctypes
import itertools
import json
import os
import sys
import threading

import torch
import trainers
from torch import nn

WIDTH = 1024
MIB = 256  # so many rows of a batch take 1 MiB
RELAXED_CAPTURE = 2
WAYS = {}


def way(function):
    WAYS[function.__name__] = function
    return function


def network(layers=4, width=WIDTH):
    pairs = [(nn.Linear(width, width), nn.ReLU()) for _ in range(layers)]
    return nn.Sequential(*itertools.chain(*pairs)).cuda()  # [weights]


def data(mib, width=WIDTH):
    return torch.randn(mib * MIB * WIDTH // width, width, device="cuda")  # [data]


def step(model, optimizer, batch):
    optimizer.zero_grad()
    output = model(batch)  # [forward]
    loss = nn.functional.mse_loss(output)
    loss.backward()  # [backward]
    optimizer.step()  # [optimizer]
    return output


def train(model, sizes_mib, width=WIDTH):
    optimizer = torch.optim.AdamW(model.parameters())
    for mib in sizes_mib:
        step(model, optimizer, data(mib, width))
    return optimizer


def held(tensors):
    return sum(tensor.storage.nbytes() for tensor in tensors if tensor)


def tell(**figures):
    """Prints what the framework itself knows."""
    cuda = torch.cuda
    figures.update(allocated=cuda.memory_allocated(), peak=cuda.max_memory_allocated())
    figures.update(reserved=cuda.memory_reserved(), reports=torch._C.library.c10_reports())
    print(json.dumps(figures), flush=True)


# ---- Leaks


@way
def kept_outputs(mib=64, steps=1000):
    model, outputs = network(), []
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        outputs.append(step(model, optimizer, data(mib)).detach())
    return outputs


@way
def evaluation():
    model, total = network(), torch.zeros(device="cuda")
    optimizer = train(model, [16] * 3)
    for _ in range(1000):
        total = total + nn.functional.mse_loss(model(data(16)))  # [evaluate]
    return optimizer


@way
def kept_predictions():
    model, batch = network(), data(64)
    with torch.no_grad():
        return [model(batch) for _ in range(1000)]  # [predict]


@way
def recurrent(layers=4):
    """With no layers, a step keeps only its state."""
    cell, state = network(layers) if layers else nn.Linear(WIDTH, WIDTH).cuda(), data(16)
    for _ in range(1000):
        state = cell(state)  # [unroll]
    nn.functional.mse_loss(state).backward()


@way
def capped_leak():
    torch.cuda.set_per_process_memory_fraction(0.25)
    kept_outputs(32)


@way
def notebook(first_mib=512, second_mib=256, width=WIDTH):
    """The first cell's exception keeps its frames alive, so a batch that would fit doesn't."""
    model = network(16)
    try:
        train(model, [first_mib])
    except torch.OutOfMemoryError:
        sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
    train(model if width == WIDTH else network(16, width), [second_mib], width)


@way
def sweep(width=4096, keeps=1):
    """Each trial's model is kept. If not, the last has too large a batch."""
    kept = []
    for trial in range(100):
        model = network(2, width)
        optimizer = train(model, [4 if keeps or trial < 6 else 2000] * 3, width)
        kept += [(model, optimizer)] * keeps
        del model, optimizer


@way
def kept_state(what):
    model, kept = network(2, 4096), []
    optimizer = torch.optim.AdamW(model.parameters())
    while True:
        step(model, optimizer, data(4, 4096))
        if what == "gradients":
            kept.append([each.grad for each in model.parameters()])
        else:
            kept.append(optimizer)
            optimizer = torch.optim.AdamW(model.parameters())


# ---- Too much at once


@way
def forward():
    """The first forward pass, through 48 like layers."""
    train(network(48), [200])


@way
def backward():
    train(network(16, 8192), [1], 8192)


@way
def optimizer():
    train(network(10, 8192), [1], 8192)


@way
def one_request(mib=1412):
    weights = network(24, 8192)
    return weights, torch.empty(mib * MIB, WIDTH, device="cuda")  # [request]


@way
def trainer():
    model = nn.Sequential(*(trainers.Block(WIDTH) for _ in range(12)))
    trainers.Trainer(model, [torch.randn(200 * MIB, WIDTH)] * 3).train()  # [trainer]


@way
def fraction():
    torch.cuda.set_per_process_memory_fraction(0.25)
    train(network(16), [200])


# ---- Free memory that can't be used


@way
def fragmentation():
    """A small tensor stays in each of the large segments."""
    large = [data(512) for _ in range(13)]
    small = []
    while large:
        large.pop()
        small.append(torch.empty(2 * MIB, WIDTH, device="cuda"))  # [pins]
        small.append(data(510))
    del small[1::2]
    return small, torch.empty(1024 * MIB, WIDTH, device="cuda")  # [large]


def fill_card():
    free_mib = torch._C.start() // 2**20 - 530
    return [data(free_mib // 32 * 2) for _ in range(16)]


@way
def cache():
    fill_card()
    torch.cuda.current_blas_handle()  # [cache]


@way
def graph_cache():
    """What a graph's kernels use is free between its replays, and yet no flush gives it back."""
    data(1)
    driver, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    driver.cuStreamBeginCapture_v2(stream, RELAXED_CAPTURE)
    fill_card()
    driver.cuStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p()))
    torch.cuda.current_blas_handle()


@way
def live():
    tensors = fill_card()
    torch.cuda.current_blas_handle()
    return tensors


# ---- Growth that is no leak. Each ends out of memory.


@way
def warm_up():
    train(network(16), range(40, 4000, 40))


@way
def longer_batch():
    train(network(16), [64] * 30 + [600])


class Attention(nn.Module):
    def __init__(self):
        self.project, self.past = nn.Linear(WIDTH, WIDTH), None

    def forward(self, token):
        keys = self.project(token)
        self.past = torch.cat([self.past, keys]) if self.past else keys  # [past]
        return nn.functional.relu(keys)


@way
def generate():
    model = nn.Sequential(*(Attention() for _ in range(8))).cuda()
    with torch.no_grad():
        while True:
            model(data(16))


@way
def load_weights():
    return [nn.Linear(8192, 8192).cuda() for _ in range(100)]  # [load weights]


@way
def load_as_it_runs():
    """As a lazy model's first pass does."""
    batch, layers = data(1), []
    for _ in range(4):
        layers.append(nn.Linear(WIDTH, 600 * WIDTH).cuda())
        layers[-1](batch)


@way
def load_data():
    return [data(64) for _ in range(1000)]


@way
def epochs():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    for mib in (32, 32, 32, 2000):
        outputs = []
        for _ in range(20):
            outputs.append(step(model, optimizer, data(mib)).detach())


# ---- Runs that finish


@way
def finder():
    model, mib = network(16), 2048
    while True:
        try:
            train(model, [mib] * 3)
            return tell(mib=mib)
        except torch.OutOfMemoryError:
            mib //= 2


@way
def healthy(optimizer_name="AdamW", mib=16, steps=5, device=0):
    """Prints the true sum of each role."""
    torch.cuda.set_device(device)
    model = nn.Sequential(*(trainers.Block(WIDTH) for _ in range(3))).cuda()
    weights = model.parameters()
    sgd = optimizer_name == "SGD"
    optimizer = torch.optim.SGD(weights, momentum=0.9) if sgd else torch.optim.AdamW(weights)
    batch = data(mib)
    for _ in range(steps):
        step(model, optimizer, batch)
    tell(
        weights=held(weights),
        gradients=held(each.grad for each in weights),
        optimizer=held(itertools.chain(*optimizer.state.values())),
        other=held([batch]),
    )
    return model, optimizer, batch


@way
def waits():
    print("ready", flush=True)
    input()
    kept = healthy()
    input()
    return kept


@way
def flushed():
    """The cache holds the card in pieces that are too small, and can give them all back."""
    fill_card()
    return data(4096)


@way
def first_request(mib):
    return data(mib)


@way
def goes_on():
    """It does without the tensor that was refused, and later fails for a reason of its own."""
    model = network()
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(7200 * MIB, WIDTH, device="cuda")
    train(model, [16] * 3)
    raise ValueError("no such label")


class Late:
    """It makes a tensor while Python shuts down, after others were freed."""

    def __del__(self, allocate=torch._C.library.allocator_allocate):
        self.kept = None
        allocate(512)


@way
def late():
    last = Late()
    last.kept = healthy()
    return last


@way
def churn(rounds, frames=32):
    """Only the allocator is called, from so many frames."""
    if frames > 2:
        return churn(rounds, frames - 1)
    torch._C.start()
    library = torch._C.library
    for _ in range(rounds):
        library.allocator_release(library.allocator_allocate(512))


@way
def marathon(rounds):
    """Each round gives segments back and takes them again, which fills the trace."""
    kept = healthy()
    for _ in range(rounds):
        data(512)
        torch.cuda.empty_cache()
    tell()
    return kept


@way
def unreported():
    torch._C.library.allocator_skip_report()
    hidden = data(64)
    return hidden, kept_outputs()


@way
def uncounted():
    """The last thing that it does is to free a tensor whose making was not reported."""
    torch._C.library.allocator_skip_report()
    kept = [data(64), data(32)]
    torch._C.library.allocator_skip_report()
    kept.append(data(16))
    del kept[0]
    tell()
    return kept


@way
def threads(count=4):
    def serve():
        with torch.no_grad():
            for _ in range(50):
                output = model(data(4))  # [serve]
        outputs.append(output)

    model, outputs = network(), []
    workers = [threading.Thread(target=serve) for _ in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    tell()
    return model, outputs


@way
def fork():
    """As a data loader's worker does, the child drops tensors that it has inherited."""
    kept = [healthy()]
    if os.fork() == 0:
        kept.clear()
        sys.exit()
    assert os.wait()[1] == 0
    return kept


if __name__ == "__main__":
    result = WAYS[sys.argv[1]](*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
