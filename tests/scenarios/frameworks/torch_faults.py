"""Device faults that PyTorch sees long after their launch, by the name of the way. A way is a step
that takes 0 for good data and 1 for bad. Its comment marks the launch that faults."""

import sys

import torch
from torch.nn import functional

# Half a second at 2 GHz, in which the host queues all the rest.
HOLD_CYCLES = 1_000_000_000
LATER_LAUNCHES = 220

counter = torch.zeros(1, device="cuda")
scores = torch.randn(32, 64, device="cuda", requires_grad=True)
good_and_bad = torch.tensor([[1] * 32, [1] * 31 + [1000]], device="cuda")


def label():
    def step(bad):
        functional.cross_entropy(scores, good_and_bad[bad])  # label

    return step


def embedding():
    def step(bad):
        functional.embedding(good_and_bad[bad], scores)  # embedding

    return step


def triton():
    from triton_store import store_far

    offsets = [torch.tensor([each], device="cuda") for each in (0, -(1 << 40))]

    def step(bad):
        store_far[(1,)](counter, offsets[bad])  # triton

    return step


def backward():
    def step(bad):
        scores.grad = None
        index = good_and_bad[0].clone()
        loss = scores[:, 0].gather(0, index).sum()
        # Through .data, autograd doesn't notice that the index has changed since the forward pass.
        index.data.copy_(good_and_bad[bad])
        loss.backward()  # backward

    return step


def second_stream():
    other_counter = torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    torch.cuda.set_stream(torch.cuda.Stream())

    def step(bad):
        with torch.cuda.stream(torch.cuda.default_stream()):
            for _ in range(5):
                other_counter.add_(1)
        torch.take(counter, good_and_bad[bad] - 1)  # second_stream

    return step


def crowded():
    """Changes of line use up the spare marks, and then come more kernels than may be candidates."""
    names = "abs acos asin atan ceil cos cosh erf exp expm1 floor log log2 log10 neg round sigmoid"
    names += " sign sin sinh sqrt tan tanh trunc"
    operations = [getattr(torch, name) for name in names.split()]

    def step(bad):
        for _ in range(150):
            counter.add_(1)
            counter.mul_(0.5)
        for operation in operations:
            operation(counter)
        torch.take(counter, good_and_bad[bad] - 1)  # crowded
        for operation in operations:
            operation(counter)

    return step


def graph():
    labels = good_and_bad[0].clone()
    functional.cross_entropy(scores.detach(), labels)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        loss = functional.cross_entropy(scores.detach(), labels)

    def step(bad):
        labels.copy_(good_and_bad[bad])
        captured.replay()  # graph
        return loss

    return step


def spin():
    def step(bad):
        torch.cuda.synchronize()
        torch.cuda._sleep(40 * HOLD_CYCLES * bad + 1)  # spin
        torch.cuda.synchronize()

    return step


step = globals()[sys.argv[1]]()
# The good round loads every kernel, as a first launch may wait for the GPU.
for bad in (0, 1):
    torch.cuda._sleep(HOLD_CYCLES * bad + 1)
    for _ in range(37):
        counter.mul_(1.5)
    step(bad)
    for _ in range(LATER_LAUNCHES):
        counter.add_(1)
    print(f"round {bad}: {LATER_LAUNCHES} more launches", flush=True)
    counter.item()  # seen
    torch.cuda.synchronize()
