/* Listens for the node's Xid errors while a run lasts. NVML tells only of those that come after it
 * was asked to. The listener is a process of its own, as NVML can hang or crash on a sick GPU. For
 * a runner with one thread. Without NVML, all this does nothing. */
#ifndef TOOLS_COMMANDS_RUN_LISTENER_H
#define TOOLS_COMMANDS_RUN_LISTENER_H

#include "model/process.h"

#include <stdio.h>

/* Returns at once. */
void listener_start(void);
/* With `drains`, it first gives the listener a moment to post what NVML still holds. */
void listener_end(bool drains);
/* Writes a record of the Xids of a local process's GPUs, if there were any while it lived. */
void listener_put_record(FILE *stream, const struct process *process);

#endif
