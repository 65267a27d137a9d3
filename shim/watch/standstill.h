/* Finds out what a process whose work has paused is waiting for, if anything. For the watcher,
 * without the shim's lock. */
#ifndef SHIM_WATCH_STANDSTILL_H
#define SHIM_WATCH_STANDSTILL_H

#include "format/watch.h"

/* Asks the driver, with a deadline, for the names of unfinished kernels whose look-up went unseen.
 */
void standstill_learn_names(void);
/* This makes no CUDA call. The state is WATCH_QUIET, or a standstill. */
void standstill_describe(const struct threads_record *threads, struct hang_evidence *hang);

#endif
