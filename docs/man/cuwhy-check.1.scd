cuwhy-check(1)

# NAME

cuwhy-check - try this machine's CUDA, cuBLAS and cuDNN

# SYNOPSIS

*cuwhy check* [*--json*] [*--timeout* _TIME_]

# DESCRIPTION

Tries each visible GPU: starts the driver, makes a context and the cuBLAS and
cuDNN handles, and checks a small GEMM and convolution. Shows who holds each
GPU, and which copies of the libraries the loader picks. *CUDA_VISIBLE_DEVICES*
chooses the GPUs.

# OPTIONS

*--json*
	Print JSON, for programs.

*--timeout* _TIME_
	The limit for each try of a GPU. Default: 60s.

# THE TEST

Each GPU gets a child process under the shim, which stops at its first failure.
The shim's settings are ignored. The GEMM is of two 64x64 matrices, and the
convolution of 8x16x16 values with 3x3 filters. No file is left behind, though
the driver may add to a JIT cache that exists already.

- If cuBLAS or cuDNN is not installed, its steps are left out, with a note.
- A library that doesn't load, or a cuDNN that aborts for want of a part, is
  *library-missing*.
- Parts of cuDNN from different releases are *library-mismatch*, even if the test
  passes. For cuBLAS that is a note, unless cuBLAS fails.
- Wrong numbers, a crash or a timeout are *undetermined*, with the step. A child
  that times out is killed, or left behind after 3 s if it is stuck in the
  kernel, and later GPUs are not tried.
- After *jit-cache* or *undetermined* with a JIT cache in use, the GPU is tried with
  *CUDA_CACHE_DISABLE=1*. If that passes and a third try with the cache fails, the
  cause is *jit-cache* for certain. So one GPU can take three timeouts.

# THE LIBRARIES

Copies of libcuda, cudart, cuBLAS and cuDNN are looked for in these origins, in
order:

*LD_LIBRARY_PATH*, *ld.so.cache*, *system*
	Where the loader looks.

*pip*
	nvidia/\*/lib in $VIRTUAL_ENV, on the path of python3, and in $CONDA_PREFIX.

*conda*
	$CONDA_PREFIX/lib.

*toolkit*
	$CUDA_HOME, $CUDA_PATH or /usr/local/cuda.

A copy is *picked* by the loader, *shadowed* by a picked one of the same name, or
*off-path*. The test takes the newest major release in the first place that has
the library, and says so if the loader doesn't know that place.

A version comes from the file's name, from pip's records, or from loading the
library in a child. A part with no version in its name is taken to be of the
release in its folder, so a file that was copied over another release's shows
only when cuDNN refuses it.

# EXIT STATUS

0 on a healthy machine, 1 on an unhealthy one, and 2 for bad usage.

# EXAMPLES

```
cuwhy check
CUDA_VISIBLE_DEVICES=2 cuwhy check --timeout 20s
```

# SEE ALSO

*cuwhy*(1), *cuwhy-run*(1)
