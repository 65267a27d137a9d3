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

Lines wrap at *COLUMNS*, or else at the terminal's width, or else at 80;
*COLUMNS=1000* keeps them whole for grep. When reading takes over half a second, a
terminal shows its progress.

# OPTIONS

*--json*
	Print JSON, for programs. Later releases only add keys.

*--all*
	Show every process, incident, place and stack frame.

*--html* _FILE_
	Write one page that opens with no network. With -, to standard output. A file
	is replaced as by *cuwhy-export*(1).

*--debug-dir* _DIR_
	Also look here for binaries and their debug files.

# DEBUG FILES

cuwhy looks at the path in the trace for the binary, and for its debug link beside
it or in .debug/. Then it looks in each *--debug-dir* and in /usr/lib/debug for
.build-id/xx/rest.debug, NAME.debug or NAME, which serve without the binary too.
A binary that was linked without a build ID, as some of conda's are, gets no
names. No server is asked, whatever *DEBUGINFOD_URLS* says.

# WHEN A TRACE IS MISSING

If the disk filled, the report still has the failures, their stacks and the exit,
from 64 KiB that were reserved. If that room ran out too, or a process could not
create its trace, it says "a trace could not be written": read the log as well.

If the latest *cuwhy run* made no CUDA call, the report says "no CUDA call was
seen". For this, *cuwhy run* writes .untraced-run.cuwhy into a folder that has
earlier traces, and the next run with traces removes it. It is ignored if a
process of that run writes a trace later, or if the folder has no trace left.
Where stderr names a cause and the folder has no trace, it writes run-PID.cuwhy.

If that file could not be written, or *--keep failed* removed the latest run's
traces, an empty .untraced-run-TIME is the mark. The earlier run is then shown
under "This is not the latest run"; with *--json* or *--html*, that goes to stderr.
No mark is left if the folder can't be written, or each rank has its own
*cuwhy run*.

# THE HTML PAGE

Of several runs, it opens with the latest that failed, and has a menu. It follows
the system's light or dark theme, and has a button for the other. For a process
whose details did not fit, it gives the command that makes a page of its own.
Tab reaches every control.

The timeline
	*+* and *-* zoom, and *0* shows all. Left and Right move the cursor, faster with
	Shift; so do Home and End. *N* and *P* go to the next and previous incident, and
	Enter opens it. With the mouse, drag or use Ctrl and the wheel to zoom, and
	double-click for all.

The flame graph
	Arrows move, Enter or a click zooms, and Esc shows all. */* searches for plain
	text, in any case and also in folded frames. Enter, then *N*, go through the
	matches.

The table of ranks
	Up, Down, Page Up, Page Down, Home and End move. Enter or a click chooses.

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
