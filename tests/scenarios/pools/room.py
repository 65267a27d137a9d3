"""room.py WAY [--batch-size N] [ARGUMENT...]: runs of the imitation that have room to spare, or use
it up. An item of a batch is 1 MiB. A comment in brackets names a line for the tests."""

import gc
import os
import re
import subprocess
import sys
import time

import torch
import trainers
from torch import nn
from train import Attention, data, network, step, train


def training(batch, steps=3):
    """With a small batch, its peak is in the optimizer's step."""
    train(network(12, 4096), [batch] * steps, 4096)


def one_step(batch):
    training(batch, 1)


def smaller_model(batch):
    train(network(6, 4096), [batch] * 3, 4096)


def blocks(batch):
    model = nn.Sequential(*(trainers.Block(2048) for _ in range(4))).cuda()
    train(model, [batch] * 3, 2048)


def beside_data_set(batch, mib=2000):
    data_set = data(mib)
    training(batch)
    return data_set


def nearly_full(batch):
    """The optimizer's step leaves 3% of the card."""
    beside_data_set(batch, 3000)


def trains_and(batch, then):
    model = network(12, 4096)
    optimizer = torch.optim.AdamW(model.parameters())
    results = []
    for _ in range(2):
        for _ in range(2):
            step(model, optimizer, data(batch, 4096))
        with torch.no_grad():
            results = results or [then(model)]


def evaluating(batch):
    """With a larger batch of its own."""
    trains_and(batch, lambda model: model(data(400, 4096)).item())


def loading_late(batch):
    trains_and(batch, lambda _: data(1000))


def gathering(batch):
    """Its results take the same room, whatever the batch."""
    keeping(lambda _: True, 1600 // batch, batch)


def same_batch_again(batch):
    model, inputs = network(), data(batch)
    with torch.no_grad():
        for _ in range(4):
            model(inputs)


def shorter(batch):
    """As with sequences of half the length."""
    training(batch // 2)


def longer(batch):
    training(batch * 3 // 2)


def inference(batch):
    model = network()
    with torch.no_grad():
        for _ in range(4):
            model(data(batch))


def generating(batch, tokens=24):
    model = nn.Sequential(*(Attention() for _ in range(8))).cuda()
    with torch.no_grad():
        for _ in range(tokens):
            model(data(batch))


class Tuned(nn.Module):
    """Its first call tries out algorithms, with a large workspace."""

    def __init__(self):
        self.inner, self.is_tuned = network(12, 4096), False

    def forward(self, batch):
        if not self.is_tuned:
            self.is_tuned = bool(data(3000))
        return self.inner(batch)


def tuned(batch):
    train(Tuned(), [batch] * 3, 4096)


def longest_first(batch):
    train(network(12, 4096), [batch, batch // 4, batch // 4], 4096)


def by_hand(batch):
    return [data(batch), data(batch), data(1000)]


def late(batch):
    """By then the next sample of the card is due, and so is taken inside this request."""
    data(1)
    time.sleep(0.2)
    return data(batch)


def pair(batch):
    """Two processes at once."""
    command = [sys.executable, __file__, "waiting", "--batch-size", str(batch)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        training(batch)


def waiting(batch):
    training(batch)
    print(flush=True)
    sys.stdin.read()


def largest(way):
    """Prints the largest batch that fits, found by trying."""
    fits, fails = 1, 4096
    while fails - fits > 1 + fits // 100:
        batch = (fits + fails) // 2
        try:
            globals()[way](batch)
            fits = batch
        except torch.OutOfMemoryError:
            fails = batch
        gc.collect()
        torch.cuda.empty_cache()
    print(fits)


# ---- Growth


def keeping(keeps, steps, mib=32):
    """Keeps the output of each step for which `keeps` says so."""
    model, outputs = network(1), []
    with torch.no_grad():
        for number in range(steps):
            output = model(data(mib))  # [keeps]
            outputs += [output] if keeps(number) else []


def steady(steps, every=1):
    keeping(lambda number: number % every == 0, steps)


def levelling_off():
    """A cache that is missed ever more seldom, and ends with two thirds of the card."""
    keeping(lambda number: (number**0.5).is_integer() and number < 1300, 1400, 128)


def after_peak():
    """A little is kept, after other work has nearly filled the card."""
    data(6700)
    steady(20)


def layers_by_hand():
    """A forward pass that is no module keeps its activations, as a leak would."""
    state, saved = data(64), []
    for _ in range(80):
        state = nn.functional.relu(nn.functional.relu(state.detach()))
        saved.append(state)


def epochs():
    model = network(1)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(8):
        outputs = []
        for _ in range(40):
            outputs.append(step(model, optimizer, data(64)).detach())


# The imitation doesn't read this option of PyTorch's allocator by itself.
for fraction in re.findall("memory_fraction:([^,]*)", os.getenv("PYTORCH_CUDA_ALLOC_CONF", "")):
    torch.cuda.set_per_process_memory_fraction(float(fraction))
words = [word for word in sys.argv[2:] if word != "--batch-size"]
result = globals()[sys.argv[1]](*(int(word) if word.isdigit() else word for word in words))
