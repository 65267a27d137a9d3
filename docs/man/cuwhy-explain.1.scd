cuwhy-explain(1)

# NAME

cuwhy-explain - read the log of a run that had no shim

# SYNOPSIS

*cuwhy explain* [_FILE_] [*--json*]

# DESCRIPTION

Finds the first CUDA failure in a log from Linux or Windows, and ranks the
causes that fit, with what would settle each. It knows TensorFlow, JAX, PyTorch,
CuPy, Caffe and nvidia-smi's table. With no _FILE_, or with -, it reads standard
input. It needs no GPU.

# OPTIONS

*--json*
	Print JSON, for programs.

# EXIT STATUS

0 if it could read its input, whatever that says. 2 for bad usage, an unreadable
or compressed file, or a trace, which is for *cuwhy-report*(1).

# EXAMPLES

```
cuwhy explain slurm-4127.out
(nvidia-smi; python train.py) 2>&1 | cuwhy explain
```

# SEE ALSO

*cuwhy*(1), *cuwhy-run*(1)
