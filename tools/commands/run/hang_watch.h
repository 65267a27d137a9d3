/* Prints the verdict on a job that hangs, while it still runs, when one of its processes asks: see
 * format/hang_request.h. A thread waits for that, so a slow file system holds up no signal. A child
 * reads the traces, so nothing in them can end the runner, and with it the job. */
#ifndef TOOLS_COMMANDS_RUN_HANG_WATCH_H
#define TOOLS_COMMANDS_RUN_HANG_WATCH_H

#include "base/settings.h"
#include "job/runs.h"

/* Both arguments must last until the end. */
void hang_watch_prepare(const struct settings *settings, const char *run);
/* Once the runner has blocked all signals, and made its last fork. */
void hang_watch_start(void);
/* Waits for a verdict that is under way, so that the run's last line comes last. */
void hang_watch_end(void);

/* Where each rank has a runner, one rank's traces would give a wrong cause for a hang. So the
 * runner that was asked speaks for the whole job at the end too, and those whose ranks it covers
 * don't. */
bool hang_watch_was_asked(void);
bool hang_watch_covers(const struct run *run);

#endif
