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

# EXIT STATUS

0 if it could read both, whatever they say, and else 2.

# EXAMPLES

```
cuwhy run --dir last-week -- python train.py
cuwhy diff last-week/ cuwhy-traces/
```

# SEE ALSO

*cuwhy*(1), *cuwhy-report*(1)
