/* Has a hang told once for a whole job, whose processes share nothing but the folder of traces. The
 * first that is overdue claims the turn by making a file there. It hands the turn to its `cuwhy
 * run`, which can read every rank's trace, or else says what it knows itself. */
#ifndef SHIM_WATCH_ALARM_H
#define SHIM_WATCH_ALARM_H

#include "format/records.h"

/* As the process starts, and before the watcher does. */
void alarm_prepare(const struct process_record *process);
/* These two are for the watcher, without the shim's lock: first, and once a period while work
 * pauses. The second is true when CUWHY_HANG_EXIT is to end this process. */
void alarm_find_claim(void);
bool alarm_watch(const struct watch_record *record);
/* Work has gone on. If this process holds the claim, it gives it up. Safe on any thread. */
void alarm_take_back(int64_t lasted_ns);

#endif
