/* Stacks, sites and timelines in the public JSON. */
#ifndef TOOLS_VIEWS_JSON_MEMORY_H
#define TOOLS_VIEWS_JSON_MEMORY_H

#include "model/holdings.h"
#include "util/json.h"

#define SPAN_COUNT 64

/* These are null if the trace lacks that stack. */
json_t *json_stack(const struct process *process, int64_t id);
json_t *json_line(const struct process *process, int64_t id);
json_t *json_model_line(const struct process *process, int64_t id);
/* Frees the holdings. */
json_t *json_holdings(const struct process *process, struct holdings holdings);
json_t *json_timeline(const struct process *process, const struct device *device);

/* report.c */
json_t *json_site_line(const struct process *process, const struct site *site);

/* death.c: null if the process had none */
json_t *json_exception(const struct process *process);
json_t *json_fatal_signal(const struct process *process);

/* pools.c */
json_t *json_pools(const struct process *process, const struct device *device);
/* Null if its evidence has no pool. */
json_t *json_incident_pool(const struct process *process, const struct incident *incident);

#endif
