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

# EXIT STATUS

0 on a healthy machine, 1 on an unhealthy one, and 2 for bad usage.

# EXAMPLES

```
cuwhy check
CUDA_VISIBLE_DEVICES=2 cuwhy check --timeout 20s
```

# SEE ALSO

*cuwhy*(1), *cuwhy-run*(1)
