cuwhy-export(1)

# NAME

cuwhy-export - write a run for Perfetto, a flame graph or Prometheus

# SYNOPSIS

*cuwhy export* *--format* _FORMAT_ [_OPTION_...] [_PATH_...]

# DESCRIPTION

Writes a run in the format of another viewer. A _PATH_ is a trace or a folder of
them. With none, it takes the latest run in *CUWHY_DIR*. It needs no GPU.

# OPTIONS

*-f*, *--format* _FORMAT_
	*perfetto*: counters and incidents, as Trace Event JSON. *folded*: stacks
	with their bytes, for flamegraph.pl, inferno and speedscope. *prometheus*:
	memory, incidents and hangs of running and recent jobs, as metrics.

*-o*, *--output* _FILE_
	Where to write. By default, or with -, to standard output. A file is replaced
	whole or not at all, and never if it is a trace. It keeps its mode, and a
	link stays a link.

*--at* _MOMENT_
	For folded stacks: *peak* (the default) is each device's own peak. *failure* is
	the one that a process is blamed for, or else its last; processes with none
	are left out. *end* is what was never freed, or is held now.

*--device* _DEVICE_
	For folded stacks: a GPU's number, or *host* for pinned memory. By default,
	every GPU.

*--debug-dir* _DIR_
	Also look here for binaries and their debug files.

# PERFETTO'S TRACKS

Processes are numbered from 1, as PIDs repeat between hosts, and named by PID,
host and rank. Time counts from the earliest first CUDA call. Each process has:

*GPU 0: allocated*, *GPU 0: allocated, OWNER*
	Bytes in all, and by owner. Likewise *pinned host memory*.

*GPU 0, PyTorch's pool: allocated*, *reserved*, *most allocated since the last sample*
	Each pool that was seen into. *role weights* and so on split the first by role,
	and *line 1, train.py:58 in main* and so on follow its five largest lines.

*GPU 0: used by all processes*, *GPU 0: capacity*
	The card.

*host: available*, *host: resident*
	The host's available memory, and this process's.

*incidents*
	A slice for the traced time, with the command and the ending. In it is an
	instant for each incident's first and last failure, with cause, summary, fix,
	status, outcome, count, device, asked_bytes, free_bytes and stack.

# FOLDED STACKS

Where a pool's tensors were seen, they take the place of its blocks. Their lines
end in a role, as [PyTorch: weights], or else in [PyTorch: tensors]. The rest
is [PyTorch: free in its pool]. [no stack] has small blocks and pools' reserves.
Where stacks were sampled, the split between lines is an estimate. With several
runs, processes or GPUs, the outermost frames name them. A semicolon in a name
becomes a comma.

# EXIT STATUS

0 if it could read its input and write its output, and else 2.

# EXAMPLES

```
cuwhy export --format perfetto -o run.json
cuwhy export --format folded --at failure -o run.folded
cuwhy export --format prometheus -o /var/lib/node_exporter/cuwhy.prom
```

# SEE ALSO

*cuwhy*(1), *cuwhy-report*(1), *cuwhy-top*(1)
