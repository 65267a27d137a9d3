/* How much room a run has left on its GPU, and how large its batch could be. All are estimates. */
#ifndef TOOLS_JOB_ROOM_H
#define TOOLS_JOB_ROOM_H

#include "job/runs.h"

struct batch {
    int64_t size;    /* may be UNKNOWN */
    char option[48]; /* as the command spells it; or empty */
};

struct room {
    const struct process *process;
    const struct device *device;
    const struct pool *pool; /* NULL if none was seen into: the bytes are then the driver's */
    int64_t peak_bytes;
    int64_t offered_bytes;
    int64_t taken_bytes;  /* of the card, by contexts, libraries and other processes */
    int64_t capped_owner; /* of the pool whose own limit is what it is offered; or UNKNOWN */
    bool was_disturbed;   /* by a refusal or a leak, so that its figures tell nothing of a batch */
    int64_t sharers;      /* the run's processes that call a model on this card */

    /* As in struct pool_figures, and UNKNOWN where there is no basis. */
    int64_t busiest_bytes;
    int64_t batch_bytes;
    int64_t standing_bytes;
    int64_t peak_batch_bytes; /* what grows at the peak, if that is another moment; or 0 */
    struct batch batch;
};

/* False if the trace doesn't tell what the card offers, or what of it was needed. */
bool room_of_device(const struct run *run, const struct process *process,
                    const struct device *device, struct room *room);
/* Of a run that has succeeded or is running: its GPU with the least room. */
bool room_of_run(const struct run *run, struct room *room);
bool run_has_succeeded(const struct run *run);

/* How far the tensors could grow from `bytes`, less what a pool loses between them. */
int64_t room_usable_bytes(const struct room *room, int64_t bytes);
/* The most of `factor` that its peak allows on the card of `on`. */
double room_cap_by_peak(const struct room *room, const struct room *on, double factor);
/* How many times as large batch_bytes could be; 0 without a basis. */
double room_factor(const struct room *room);
int64_t room_largest_batch(const struct room *room); /* may be UNKNOWN */

/* batch.c: the size that a command gives, as in --batch-size 32 or data.batch_size=32 */
struct batch batch_of_command(const char *command);
/* A whole number that could be one, or UNKNOWN. It moves *cursor past the digits. */
int64_t batch_read_size(const char **cursor);

#endif
