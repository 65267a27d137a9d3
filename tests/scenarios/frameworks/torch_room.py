"""torch_room.py cnn|training|generating --batch-size N: a few steps of a model.

With --search instead, it prints the largest batch that fits, found by trying. Each try starts from
an empty pool, as a process of its own would."""

import argparse
import gc
import json

import torch
import torch._dynamo  # the optimizer would take seconds over this, once CUDA has started
from transformers.models.llama.modeling_llama import LlamaConfig, LlamaForCausalLM
from transformers.models.resnet.modeling_resnet import ResNetConfig, ResNetForImageClassification

parser = argparse.ArgumentParser()
parser.add_argument("way")
parser.add_argument("--batch-size", type=int)
parser.add_argument("--search", type=int, nargs=2, metavar=("FITS", "FAILS"))
options = parser.parse_args()
torch.backends.cuda.matmul.allow_tf32 = True


def llama():
    sizes = {"vocab_size": 8000, "hidden_size": 768, "intermediate_size": 2048}
    heads = {"num_attention_heads": 12, "num_key_value_heads": 12}
    with torch.device("cuda"):
        return LlamaForCausalLM(LlamaConfig(num_hidden_layers=6, **sizes, **heads))


def tokens(rows, length):
    return torch.randint(3, 8000, (rows, length), device="cuda")


def train(model, optimizer, load_batch):
    for _ in range(3):
        loss = model(**load_batch()).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def cnn(rows):
    def load_batch():
        images = torch.randn(rows, 3, 224, 224, device="cuda")
        return {"pixel_values": images, "labels": torch.randint(1000, (rows,), device="cuda")}

    with torch.device("cuda"):
        model = ResNetForImageClassification(ResNetConfig(num_labels=1000))
    train(model, torch.optim.SGD(model.parameters(), momentum=0.9), load_batch)


def training(rows):
    def load_batch():
        batch = tokens(rows, 250)
        return {"input_ids": batch, "labels": batch, "use_cache": False}

    model = llama()
    train(model, torch.optim.AdamW(model.parameters()), load_batch)


def generating(rows):
    settings = {"max_new_tokens": 48, "min_new_tokens": 48, "pad_token_id": 1}
    llama().eval().generate(tokens(rows, 16), **settings)


def attempt(rows):
    """The most that it had allocated, or None if it was refused."""
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    try:
        globals()[options.way](rows)
    except torch.OutOfMemoryError:
        return None
    return torch.cuda.max_memory_allocated()


def search(fits, fails):
    tries = {fits: attempt(fits)}  # the libraries make their handles while there is room
    while fails - fits > max(1, fits // 100):
        rows = (fits + fails) // 2
        tries[rows] = attempt(rows)
        fits, fails = (rows, fails) if tries[rows] else (fits, rows)
    return {"largest": fits, "failed": fails, "tries": tries}


gc.freeze()  # so that a collection doesn't walk all that was imported
if options.search:
    print(json.dumps(search(*options.search)))
else:
    globals()[options.way](options.batch_size)
