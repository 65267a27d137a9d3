/* Finds where every thread of the process is, without stopping or signalling any. For the watcher,
 * without the shim's lock. Nothing allocates. */
#ifndef SHIM_WATCH_THREADS_H
#define SHIM_WATCH_THREADS_H

#include "stacks/python/other_threads.h"

/* The result lasts until the next call. Its `all_count` is UNKNOWN without /proc. */
const struct threads_record *threads_find(enum thread_detail wanted);
/* Equal for two records whose threads that matter are at the same places. */
uint64_t threads_hash(const struct threads_record *of);
void threads_reset_in_child(void);

#endif
