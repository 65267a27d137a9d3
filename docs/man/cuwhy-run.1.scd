cuwhy-run(1)

# NAME

cuwhy-run - run a program, and explain its failed CUDA calls

# SYNOPSIS

*cuwhy run* [_OPTION_...] -- _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Runs _COMMAND_ and its children under the shim, and passes signals on. If the
command fails, the verdict is printed last, even after an abort or an OOM kill.

A signal to the process group reaches _COMMAND_ once. *cuwhy run* stops and
continues with _COMMAND_, and as PID 1 it reaps orphans.

The shim is added after what *LD_PRELOAD* has. Preloading can't work for a
static or setuid program, or for one of another architecture: cuwhy says so,
and runs it all the same.

# OPTIONS

Each option sets the variable beside it, which also works with plain
*LD_PRELOAD*.

*--dir* _DIR_, *CUWHY_DIR*
	The folder for traces. Default: cuwhy-traces.

*--log* _WHERE_, *CUWHY_LOG*
	Where explanations go: *stderr*, *stdout*, a path to append to, or *none*
	(also *off* or *0*). Default: stderr.

*--max-trace* _SIZE_, *CUWHY_MAX_TRACE*
	The most that one trace may take. Default: 64MiB.

*--keep* _WHICH_, *CUWHY_KEEP*
	The traces to keep: *all*, or those of a run that *failed*. Default: all.

*--pools*=_0_|_1_, *CUWHY_POOLS*
	Look inside frameworks' pools, at each tensor. Default: 1.

*--marks* _WHICH_, *CUWHY_MARKS*
	How closely to follow the GPU, to name a faulty launch: *none*, *some* or *all*. Default: some.

*--gpu-memory* _SIZE_, *CUWHY_GPU_MEMORY*
	Pretend that each GPU is this small, for the whole run. Default: real.

*--hang* _TIME_, *CUWHY_HANG*
	How long GPU work may stand still unreported; 0 is for ever. Default: 5m.

*--hang-exit*, *CUWHY_HANG_EXIT*
	End a hung job once it is reported, with status 124. Default: 0.

*--retry*, *CUWHY_RETRY*
	With 1, when memory is refused, free caches and try again. Default: 0.

*--headroom* _SIZE_, *CUWHY_HEADROOM*
	What TensorFlow's or XLA's pool must leave free. Default: auto.

*--wait* _TIME_, *CUWHY_WAIT*
	How long to wait for another process's memory. Default: 0.

*--spill* _SIZE_, *CUWHY_SPILL*
	How much may be served from host memory, slowly. Default: 0.

The last three options imply *--retry*; their variables need *CUWHY_RETRY=1*.
Sizes are bytes, 512M or 1.5 GiB (binary), or 2GB (decimal). Times are seconds,
90s, 10m or 1h30m. A size below 1 MiB with no unit is taken as bytes, with a
warning. In a path, ~ and ~/ mean *HOME*; ~user is not expanded, and gets a
warning. A trace's bound is 64 KiB at least. *cuwhy run* also sets *CUWHY_RUN_ID* and
*CUWHY_RUN_PID*, for the shim's own use.

# THE LOG

The words of *CUWHY_LOG* work in any case. 0, off, no, false, null, nil, disable,
disabled, quiet and silent mean *none*; 1, 2, on, yes and true mean *stderr*; a dash
means *stdout*. For a file of such a name, write ./off.

With *stdout*, messages go to stderr once the program has closed or redirected its
stdout. The last line of *cuwhy run* is always on stderr.

If the log is a full pipe or socket, or a stopped terminal, a message waits while
the reader makes progress, up to 30 s. After 2 s without any it is dropped or cut,
and later ones don't wait until one gets through. The trace still has the
incidents. Once the command has ended, the last lines wait 30 s more, so that a
paused pager still gets them. Ctrl-C, SIGTERM, SIGHUP or SIGQUIT ends that wait,
and the exit status is still the command's.

# SIGNALS AND JOB CONTROL

_COMMAND_ stays in the runner's process group, and keeps its terminal, descriptors,
signal mask and ignored signals.

The kernel doesn't tell a signal to the group from one to the runner alone, so a
second child, *signal-witness*, does: a signal that reaches it too is not passed on.
A third child, *xid-listener*, hears the GPUs' Xid errors from NVML.

A signal to the process group, as from Ctrl-C or torchrun, arrives once. Any
catchable signal to the runner alone arrives 50 ms later, from the runner; a queued
one keeps its value. A signal arrives twice if:

- its sender goes through the PIDs, as systemd does, and takes over 50 ms;
- it is sent to the runner and _COMMAND_ but not to the witness, as by pkill -f;
- it is sent to each process, and _COMMAND_ has a process group of its own, as under
  timeout or setsid; or
- a process sends it to the group and there is no witness, as without /proc.

To the runner these look like signals that _COMMAND_ has missed, and holding them
back could lose one. Signal only one of the two.

When _COMMAND_ stops, so does the runner: by the same signal, or by SIGSTOP if it
passed that signal on. Continuing either continues both, and fg gives a suspended
shell its terminal back. After SIGSTOP to the group, continue the runner or the
group, not only _COMMAND_. SIGSTOP to the runner alone can't be caught, so _COMMAND_
runs on: use SIGTSTP. SIGKILL to the runner kills _COMMAND_ too.

# EXIT STATUS

That of _COMMAND_, or its signal (as PID 1, 128 plus the signal). 2 for a bad
option or a missing shim, 126 if _COMMAND_ can't be run, and 127 if it is not found.

# EXAMPLES

```
cuwhy run -- python train.py --epochs 3
cuwhy run --retry --wait 10m -- python train.py
```

# SEE ALSO

*cuwhy*(1), *cuwhy-report*(1)
