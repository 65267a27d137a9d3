/* What the watcher last saw of a process, in the public JSON. */
#ifndef TOOLS_VIEWS_JSON_THREADS_H
#define TOOLS_VIEWS_JSON_THREADS_H

#include "model/process.h"
#include "util/json.h"

json_t *json_progress(const struct process *process); /* null if the trace has none */
json_t *json_threads(const struct process *process);

#endif
