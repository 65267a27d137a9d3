cuwhy(1)

# NAME

cuwhy - tell why a CUDA program failed

# SYNOPSIS

*cuwhy* _COMMAND_ [_ARGUMENT_...]

*LD_PRELOAD*=_/path/to/libcuwhy.so_ _PROGRAM_

# DESCRIPTION

cuwhy's shim, _libcuwhy.so_, is preloaded in front of an unmodified program.
When a call of CUDA, cuBLAS or cuDNN fails, it prints the cause, the evidence
and a fix. It can also free memory and repeat the call. A healthy run prints
nothing. Each process that uses CUDA writes a trace, which can be read on any
machine.

# COMMANDS

*cuwhy-run*(1)
	Run a program, and explain its failed CUDA calls.

*cuwhy-report*(1)
	Summarize the traces of a run.

*cuwhy-top*(1)
	Show running jobs, live.

*cuwhy-export*(1)
	Write a run for Perfetto, a flame graph or Prometheus.

*cuwhy-check*(1)
	Try this machine's CUDA, cuBLAS and cuDNN.

*cuwhy-diff*(1)
	Show what changed between a good run and a bad one.

*cuwhy-explain*(1)
	Read the log of a run that had no shim.

# OPTIONS

*-h*, *--help*
	Show the usage, with examples. Each command takes it too.

*--version*
	Show the release.

# ENVIRONMENT

The shim's settings are in *cuwhy-run*(1). *NO_COLOR* turns colour off, which
appears on terminals only.

# FILES

_libcuwhy.so_
	The shim. One that *LD_PRELOAD* has loaded already is kept. Otherwise cuwhy
	looks beside itself, then in _../lib/cuwhy_, _../libexec/cuwhy_, _../lib_,
	_../lib64/cuwhy_ and _../lib64_, then along *LD_LIBRARY_PATH*.

	*LD_PRELOAD* can't hold a blank. For such a path, *cuwhy run* appends the shim's
	folder to *LD_LIBRARY_PATH*, so a job script must add to that variable and not
	replace it. A path with a colon or a semicolon is refused.

_../share/bash-completion/completions/cuwhy_, _../share/zsh/site-functions_
	Completions. If your shell doesn't search the prefix, source the first in
	bash, or add the second to zsh's fpath and run compinit.

_cuwhy-traces/HOST-PID.cuwhy_
	A process's trace.

_../share/doc/cuwhy_
	The manual, as seen from the command's folder.

# EXAMPLES

```
cuwhy run -- python train.py
cuwhy report
```
