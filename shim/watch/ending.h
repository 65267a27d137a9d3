/* How the process ends: the shim repeats the verdict, and closes or removes the trace. */
#ifndef SHIM_WATCH_ENDING_H
#define SHIM_WATCH_ENDING_H

#include "format/evidence.h"

/* Notes the host's state at the start, to compare with at the end. The caller holds the lock. */
void ending_prepare(void (*start)(void));
/* Calls that `start`, for a forked child that dies with no CUDA call of its own. Without the lock.
 */
void ending_ensure_trace(void);
/* The process is in exit(). Called without the lock. */
void ending_conclude(int status);
/* Prints the last line of a process that this signal is about to end. Without the lock. */
void ending_tell_signal(const struct signal_evidence *signal);

#endif
