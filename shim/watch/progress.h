/* Follows whether the process's GPU work goes on, is quiet or stands still, and tells the trace,
 * with the places of its threads. */
#ifndef SHIM_WATCH_PROGRESS_H
#define SHIM_WATCH_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* For the watcher, once a period, without the shim's lock. False if no other thread is left, so
 * that the watcher alone would keep the process alive. */
bool progress_watch(int64_t elapsed_ns);
/* The latest records again. The caller holds the lock. */
void progress_write_all(void);
/* At exit, without the lock: work may have gone on since the watcher last looked. */
void progress_conclude(void);
void progress_reset_in_child(void);

#endif
