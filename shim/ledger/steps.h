/* Finds the steps of a program's loops in the order of its tensors, and follows what each loop
 * keeps from one step to the next. Callers hold the shim's lock. */
#ifndef SHIM_LEDGER_STEPS_H
#define SHIM_LEDGER_STEPS_H

#include "ledger/tensors.h"

/* Weights and the optimizer's state are made by loops too, and are meant to stay. */
static inline bool place_can_leak(const struct tensor_place *place)
{
    return place->activity == ACTIVITY_OTHER || place->activity == ACTIVITY_FORWARD ||
           place->activity == ACTIVITY_BACKWARD;
}

/* Whether its loop's totals include such tensors. */
static inline bool kind_can_leak(const struct tensor_place *place, enum site_kind kind)
{
    return place_can_leak(place) && kind != SITE_GRADIENTS;
}

static inline bool site_can_leak(size_t site)
{
    return kind_can_leak(tensor_place(site / SITE_KIND_COUNT), site % SITE_KIND_COUNT);
}

/* If it is set, it hears of each step that begins on a higher floor than any before. */
extern void (*steps_on_rise)(struct pool *pool, struct loop *loop);

/* Before the tensor is counted. */
void steps_note_tensor(struct pool *pool, int64_t bytes, const struct tensor_origin *origin);
/* Likewise, for a site that can't leak: its tensors are meant to stay, but not to be made anew. */
void steps_note_state(const struct pool *pool, size_t index);
/* The first request of a step begins it, even if it is refused. The pool must have tensors. */
void steps_note_refused_request(struct pool *pool, const struct tensor_origin *origin);

#endif
