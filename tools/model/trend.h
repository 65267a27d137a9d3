/* How one figure of a process has moved since its start: a few points to draw, and its pace. */
#ifndef TOOLS_MODEL_TREND_H
#define TOOLS_MODEL_TREND_H

#include "model/timeline.h"

/* A multiple of 4, as the pace compares the last two quarters. */
#define TREND_POINTS 24

struct trend {
    int64_t high_bytes[TREND_POINTS]; /* in equal spans of time; UNKNOWN where nothing tells */
    /* In the later half of the time. It is 0 unless the floor and the ceiling have both moved, so
     * that neither the swings of a step nor a single jump look like growth. */
    double bytes_per_second;
};

/* One that has nothing to show. */
struct trend trend_unknown(void);
/* What an owner holds at the driver, or with UNKNOWN all do. */
struct trend trend_of_owner(const struct process *process, const struct device *device,
                            int64_t owner);
/* A pool's tensors of one role, or with UNKNOWN of all. */
struct trend trend_of_role(const struct process *process, const struct pool *pool, int64_t role);
struct trend trend_of_free_in_pool(const struct process *process, const struct pool *pool);
/* The tensors from that stack's own line, while it was among the pool's largest. */
struct trend trend_of_line(const struct process *process, const struct pool *pool, int64_t stack);

#endif
