cuwhy-diff(1)

# NAME

cuwhy-diff - show what changed between a good run and a bad one

# SYNOPSIS

*cuwhy diff* [*--json*] [*--batch* _N_,_M_] _GOOD_ _BAD_

# DESCRIPTION

Compares the driver, libraries, variables, limits, GPU, neighbours and memory of
two runs, and puts the likeliest culprit first. Each run is a trace, or a
folder, of which the latest run is taken. It needs no GPU. Of runs that differ in
batch size, it also estimates the largest that fits.

# OPTIONS

*--json*
	Print JSON, for programs.

*--batch* _N_,_M_
	The batch sizes of GOOD and BAD, if their commands don't tell.

# WHAT IS COMPARED

*driver*, *kernel*
	libcuda's release, path and CUDA version; the kernel module's release.

*library*
	Versions, paths and builds of cudart, cuBLAS and cuDNN.

*neighbours*
	What others held, at the start (an estimate) or the failure, if it moved by
	256 MiB.

*gpu*
	Models, sizes, and which were used.

*variable*
	Those that traces keep, less job IDs. Of a long one, only what was kept.

*limit*
	ulimit -v, -d, -l and -n, the cgroup's memory, and overcommit.

*program*
	The command, the number of processes, and replaced files.

*site*
	The five places that grew most. A refused request counts.

*peak*
	Device and pinned memory, if it moved by 5% and 2 MiB.

*host*
	The node, the card's UUID, and available memory if it halved or doubled.

Processes are paired by rank, then command, then program. Sites are matched by
line, by function after an edit, and by file once a build is gone.

A change is *unlikely* if a limit rose, a neighbour leaves room, BAD never loaded
that library, or it is about memory and BAD had room.

# EXIT STATUS

0 if it could read both, whatever they say, and else 2.

# EXAMPLES

```
cuwhy run --dir last-week -- python train.py
cuwhy diff last-week/ cuwhy-traces/
```

# SEE ALSO

*cuwhy*(1), *cuwhy-report*(1)
