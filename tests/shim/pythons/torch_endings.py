"""torch_endings.py HOW: starts CUDA, and a DataLoader's worker raises or crashes."""

import ctypes
import sys

import torch


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        if sys.argv[1] == "crashes":
            ctypes.memset(16, 0, 1)  # crashes
        return {}["label"]  # raises


assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
list(torch.utils.data.DataLoader(Samples(), num_workers=1, multiprocessing_context="fork"))
