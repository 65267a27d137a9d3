/* The moment that limits a larger batch: when a pool holds the most beside weights, gradients and
 * the optimizer's state. With a small batch that is not its peak, which is in the optimizer's step.
 * Callers hold the shim's lock. */
#ifndef SHIM_LEDGER_BUSIEST_H
#define SHIM_LEDGER_BUSIEST_H

#include "format/pools.h"

struct pool;

/* "Working" tensors are those that a loop counts: see site_can_leak(). */
struct busiest {
    int64_t near_bytes;    /* so many working bytes are about as many as there ever were */
    int64_t lasting_bytes; /* all other tensors, now */
    int64_t working_bytes; /* these two are of that moment */
    int64_t allocated_bytes;
    int64_t standing_bytes; /* working, and alive since before the first step, as a data set is */
    int64_t first_saved_bytes; /* working, when the first backward pass began */
    int64_t trained_bytes;     /* the most that was working as such a pass began, or in it */
    uint64_t first_step_serial;
};

/* A tensor has taken the working bytes past near_bytes. */
void busiest_note_moment(struct pool *pool);
/* These two come after the pool has counted the step or the pass. */
void busiest_note_model_step(struct pool *pool);
void busiest_note_backward_pass(struct pool *pool);
/* Sets busiest_bytes and the two after it, if the steps so far are a basis for them. */
void busiest_describe(const struct pool *pool, struct pool_figures *figures);

#endif
