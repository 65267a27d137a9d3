cuwhy-report(1)

# NAME

cuwhy-report - summarize the traces of a run

# SYNOPSIS

*cuwhy report* [_OPTION_...] [_PATH_...]

# DESCRIPTION

Gives the verdict, then each process's incidents, memory and libraries. A _PATH_
is a trace or a folder of them. With none, it takes the latest run in
*CUWHY_DIR*, which is _./cuwhy-traces_ by default.

It needs no GPU, and reads the traces of running jobs too. A damaged trace is
read as far as it goes. Frames are named from the binaries on this machine, if
their build IDs match.

# OPTIONS

*--json*
	Print JSON, for programs. Later releases only add keys.

*--all*
	Show every process, incident, place and stack frame.

*--html* _FILE_
	Write one page that opens with no network. With -, to standard output.

*--debug-dir* _DIR_
	Also look here for binaries and their debug files.

# EXIT STATUS

0 if it could read its input, whatever that says, and write its output; else 2.

# EXAMPLES

```
cuwhy report
cuwhy report --html run.html
cuwhy report --json | jq -r .verdict.cause
```

# SEE ALSO

*cuwhy*(1), *cuwhy-export*(1)
