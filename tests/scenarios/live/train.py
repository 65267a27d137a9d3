"""train.py [OPTION...]: trains on PyTorch's imitation until its input is closed."""

import argparse
import itertools
import select
import sys

import torch
from torch import nn

WIDTH = 4096


def build(layers):
    parts = [part for _ in range(layers) for part in (nn.Linear(WIDTH, WIDTH), nn.ReLU())]
    return nn.Sequential(*parts).cuda()  # [weights]


def step(model, optimizer):
    optimizer.zero_grad()
    output = model(torch.randn(4096, WIDTH, device="cuda"))
    nn.functional.mse_loss(output).backward()
    optimizer.step()


def evaluate(history, mib):
    history.append(torch.randn(mib * 64, WIDTH, device="cuda"))  # [kept]


def main(options):
    model, history = build(options.layers), []
    optimizer = torch.optim.AdamW(model.parameters())
    step(model, optimizer)
    print("ready", flush=True)
    for number in itertools.count():
        if select.select([sys.stdin], [], [], None if number == options.steps else options.pause)[
            0
        ]:
            break
        step(model, optimizer)
        if options.leak:
            evaluate(history, options.leak)


parser = argparse.ArgumentParser()
parser.add_argument("--leak", type=int, default=0, help="MiB that each step keeps")
parser.add_argument("--layers", type=int, default=4)
parser.add_argument("--pause", type=float, default=0.1, help="seconds between steps")
parser.add_argument("--steps", type=int, help="after so many it only waits")
main(parser.parse_args())
