"""A launch-bound training step. Each line of input, a number of steps, is answered with the median
of their nanoseconds. With the argument "history", PyTorch records its memory history."""

import statistics
import sys
import time

import torch
import torchvision

if "history" in sys.argv:
    torch.cuda.memory._record_memory_history(max_entries=100_000)
model = torchvision.models.resnet18().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images = torch.randn(8, 3, 64, 64, device="cuda")
labels = torch.arange(8, device="cuda")


def step():
    started = time.perf_counter_ns()
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter_ns() - started


for _ in range(50):
    step()
print("ready", flush=True)
for line in sys.stdin:
    print(statistics.median(step() for _ in range(int(line))), flush=True)
