/* The shim's one lasting thread. It tells the trace what is inside the frameworks' pools and
 * whether GPU work goes on, also while the program makes no call, so that a killed process leaves a
 * recent picture. It has all signals blocked, makes no CUDA call, and never takes the GIL. */
#ifndef SHIM_WATCH_WATCHER_H
#define SHIM_WATCH_WATCHER_H

/* Cheap once started. Called without the shim's lock. */
void watcher_start(void);
/* All that it keeps up to date, for a checkpoint or the end. The caller holds the lock. */
void watcher_write_all(void);
void watcher_reset_in_child(void);

#endif
