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
	memory, incidents and hangs of the jobs that *cuwhy-top*(1) shows, as metrics.

*-o*, *--output* _FILE_
	Where to write. By default, or with -, to standard output. A file is replaced
	whole or not at all, and never if it is a trace.

*--at* _MOMENT_
	For folded stacks: *peak* (the default), *failure* or *end*.

*--device* _DEVICE_
	For folded stacks: a GPU's number, or *host* for pinned memory. By default,
	every GPU.

*--debug-dir* _DIR_
	Also look here for binaries and their debug files.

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
