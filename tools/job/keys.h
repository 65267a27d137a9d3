/* What jobs add to the report's JSON. Each adds its keys to an object. */
#ifndef TOOLS_JOB_KEYS_H
#define TOOLS_JOB_KEYS_H

#include "json.h"
#include "runs.h"

/* Each returns the object. A verdict may be null. */
json_t *job_add_verdict_keys(json_t *verdict, const struct run *run);
json_t *job_add_run_keys(json_t *object, const struct run *run);
json_t *job_add_process_keys(json_t *object, const struct process *process);

#endif
