cuwhy-top(1)

# NAME

cuwhy-top - show running jobs, live

# SYNOPSIS

*cuwhy top* [*--once*] [_PATH_...]

# DESCRIPTION

Shows who holds each GPU, and for each job that is running or has just ended its
memory by role and line, what each rank is doing, and its incidents. A _PATH_ is
a trace or a folder of them. With none, it is *CUWHY_DIR*. It only reads the
traces, and needs no GPU.

# OPTIONS

*--once*
	Print plain text and exit, as it does into a pipe.

# KEYS

Arrows, *j*, *k*, Page Up, Page Down, Home and End select and scroll. Enter opens
a process, and Esc goes back. *s* sorts by rank, memory or growth, *a* shows all
GPUs and processes, *p* pauses, and *q* quits.

# EXIT STATUS

0 if it could read its input, and else 2.

# EXAMPLES

```
cuwhy top
cuwhy top --once /scratch/traces
```

# SEE ALSO

*cuwhy*(1), *cuwhy-report*(1), *cuwhy-export*(1)
