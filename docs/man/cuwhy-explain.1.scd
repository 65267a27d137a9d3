cuwhy-explain(1)

# NAME

cuwhy-explain - read the log of a run that had no shim

# SYNOPSIS

*cuwhy explain* [_FILE_...] [*--json*]

# DESCRIPTION

Finds the failure that ended a run in its log, from Linux or Windows, plain or
gzipped, and ranks the causes that fit, with what would settle each. A failure
that it doesn't know is quoted. It knows the usual frameworks and inference
servers, NCCL, FFmpeg, Docker, the kernel's Xid lines and nvidia-smi's table.
From cuwhy's own message of a fault it takes the kernel and the line of its launch.

Several files are the logs of one job, and the one that tells most is shown.
With no _FILE_, or with -, it reads standard input. It needs no GPU.

# OPTIONS

*--json*
	Print JSON, for programs.

# WHICH FAILURE COUNTS

The first of those that end the log.

- A failure was survived if five steps of work follow (*step 7*, a progress bar), or ComfyUI's start.
  It is then at most *possible*. After "skipping batch" or the like, one step clears it.
- A pool's refusal, a warning or a fallback to the CPU counts only if nothing is worse. It is at most
  *possible* if the log ends with an error that has no word of a GPU.
- Timeouts and NCCL's general errors follow any rank's failure, so other failures come first.
- A test's name, code that looks for a message, and a setting after the failure are no evidence. No fix
  advises what is set.
- A kill with no failure in the 150 lines before it is *oom-killed*: *shown* by Slurm or Kubernetes,
  *likely* by the kernel, *possible* for a bare SIGKILL.
- A time limit or Ctrl-C is *stopped*, and a segfault *crash*, unless another failure came first.
- Of unknown errors, up to four lines are quoted. None is called *program-error*, as it may be the GPU's.

Several files are one job's logs. Each is judged alone, and the most telling is shown: a known failure or
a kill, then an unknown exception, then a timeout.

# EXIT STATUS

0 if it could read its input, whatever that says. 2 for bad usage, an unreadable
file, damaged gzip or another compression, or a trace, which is for *cuwhy-report*(1).

# EXAMPLES

```
cuwhy explain slurm-4127.out
cuwhy explain logs/rank*.log.gz
(nvidia-smi; python train.py) 2>&1 | cuwhy explain
```

# SEE ALSO

*cuwhy*(1), *cuwhy-run*(1)
