"""How fast cuwhy explain reads, by processor time, and in how much memory."""

import gzip
import subprocess
import tempfile
from pathlib import Path

from harness import CUWHY, ROOT

MEGABYTE = 10**6
SIZES = (25 * MEGABYTE, 100 * MEGABYTE)
LOGS = ROOT / "tests/cli/logs"
TRAINING = "".join(
    f"2025-01-07 10:{step % 60:02}:12,{step % 997:03} INFO [rank{step % 8}] epoch {step // 500} "
    f"step {step} loss {1 / (step + 3):.5f} lr 3.0e-04 grad_norm {step % 89 / 37:.3f}\n"
    for step in range(10_000)
)
WARNING = "Could not load dynamic library 'libcudart.so.11.0'; dlerror: not found\n"
CALLS = """cuInit(0) returned CUDA_SUCCESS
cudaMalloc(&p, 1048576) returned cudaSuccess
cublasCreate_v2(&h) returned CUBLAS_STATUS_SUCCESS
cudnnCreate(&h) returned CUDNN_STATUS_SUCCESS
cudaGetLastError() returned cudaSuccess
"""
KINDS = {
    "training output": TRAINING.encode(),
    "the same as one line": TRAINING.replace("\n", " ").encode(),
    "the same after a warning": (WARNING + TRAINING).encode(),
    "the same in UTF-16": ("\ufeff" + TRAINING).encode("utf-16-le"),
    "the same in gzip": TRAINING.encode(),
    "the sample logs, repeated": b"".join(path.read_bytes() for path in sorted(LOGS.glob("*.log"))),
    "nothing but failures": (LOGS / "messages.tsv").read_bytes().replace(b"\\n", b"\n"),
    "one short failure, repeated": b"RuntimeError: CUDA error: out of memory\n",
    "errors in one line of JSON": b'{"level":"error","msg":"request failed","error":"timeout"},',
    "a trace of successful calls": CALLS.encode(),
    "NCCL INFO": b"node1:123:456 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n",
    "a progress bar": b"\r 45%|####5     | 451/1000 [00:12<00:15, 36.20it/s]",
    "contrived: cuInit": b"cuInit",
    "contrived: half an Xid": b"NVRM: Xid (",
}


def measure(path):
    """The least processor seconds of three runs, and the peak of resident memory in KiB."""
    runs = []
    for _ in range(3):
        # A child of Python would start with Python's peak of memory, so GNU time starts it.
        command = ["time", "-f", "%U %S %M", CUWHY, "explain", path]
        user, system, peak = subprocess.run(command, capture_output=True, check=True).stderr.split()
        runs.append((float(user) + float(system), int(peak)))
    return min(runs)


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log"
        for kind, text in KINDS.items():
            piece = gzip.compress(text) if "gzip" in kind else text
            cells = []
            for size in SIZES:
                copies = size // len(text)
                path.write_bytes(piece * copies)
                seconds, peak = measure(path)
                speed = copies * len(text) / MEGABYTE / seconds
                cells.append(f"{size // MEGABYTE} MB: {speed:4.0f} MB/s, {peak / 1024:.1f} MiB")
            print(f"{kind:28}", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
