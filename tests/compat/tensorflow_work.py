"""tensorflow_work.py [--fraction F] [--wait] [--first FOLDER]: a pooling, which needs cuDNN, and a
product, which needs cuBLAS.

It is an ordinary program for any TensorFlow since 1.13, and so for Python 3.7. It neither fills nor
fetches a tensor: some releases do that through a cudart that is linked into them, which can't
start on the simulated driver.
"""

import argparse
import ctypes
import pathlib
import sys

parser = argparse.ArgumentParser()
parser.add_argument("--fraction", type=float, default=0, help="per_process_gpu_memory_fraction")
parser.add_argument("--wait", action="store_true", help="then hold the card until the input ends")
parser.add_argument("--first", type=pathlib.Path, help="libraries to load before any RPATH counts")
options = parser.parse_args()

for library in sorted(options.first.iterdir()) if options.first else ():
    ctypes.CDLL(str(library), mode=ctypes.RTLD_LOCAL)

import tensorflow  # noqa: E402
from tensorflow.python.ops import inplace_ops  # noqa: E402

tf = tensorflow.compat.v1
tf.disable_eager_execution()
with tf.device("/gpu:0"):
    matrix = inplace_ops.empty((8, 8), tf.float32)
    image = inplace_ops.empty((1, 2, 8, 8), tf.float32)
    window = (1, 1, 2, 2)
    # In the other order, TensorFlow 1 doesn't try cuDNN once cuBLAS has failed.
    steps = {
        "pooling": tf.nn.avg_pool(image, window, window, "VALID", data_format="NCHW"),
        "matmul": tf.matmul(matrix, matrix),
    }

config = tf.ConfigProto()
config.gpu_options.per_process_gpu_memory_fraction = options.fraction
failures = 0
with tf.Session(config=config) as session:
    # As when variables are initialized: the first tensor makes the pool.
    session.run(matrix.op)
    for name, step in steps.items():
        try:
            session.run(step.op)
            print(name, "done", flush=True)
        except tf.errors.OpError as error:
            print(name, "failed:", error.message, flush=True)
            failures += 1
    if options.wait:
        print("ready", flush=True)
        sys.stdin.read()
sys.exit(1 if failures else 0)
