/* Where a process's threads last were. diagnosis/whereabouts.h picks the one that matters. */
#ifndef TOOLS_MODEL_THREADS_H
#define TOOLS_MODEL_THREADS_H

#include "diagnosis/whereabouts.h"
#include "model/process.h"

/* NULL if the trace has none, or work has gone on since, or the process has worked until its exit.
 * While it works, the record is only a recent sample. It lasts until the next call. */
const struct threads_record *process_threads(const struct process *process);
/* The latest, all UNKNOWN if the trace has none. It too lasts until the next call. */
const struct watch_record *process_watch(const struct process *process);
/* For the loader: sets the process's `watch` from its `encoded_watch`. */
void process_summarize_watch(struct process *process);

#endif
