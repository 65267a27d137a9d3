/* Finds out what a process whose work has paused is waiting for, if anything. For the watcher,
 * without the shim's lock. It makes no CUDA call. */
#ifndef SHIM_WATCH_STANDSTILL_H
#define SHIM_WATCH_STANDSTILL_H

#include "format/watch.h"

/* The state is WATCH_QUIET, or a standstill. */
void standstill_describe(const struct threads_record *threads, struct hang_evidence *hang);

#endif
