/* Tensors that are made or freed wait here, and the watcher enters them into the ledger. So the
 * program's thread pays for a few stores, and not for fetching the ledger back into its caches.
 * Whoever asks the ledger for a pool empties the queue first, so nobody sees it lag. */
#ifndef SHIM_LEDGER_TENSOR_QUEUE_H
#define SHIM_LEDGER_TENSOR_QUEUE_H

#include "stacks/tensor_origin.h"

struct tensor_event {
    uint64_t address;
    int64_t bytes;
    /* The framework's own totals after this event, or UNKNOWN. If its sum is not ours, we have
     * missed something, and show no tensors. */
    int64_t allocated_bytes;
    int64_t reserved_bytes;
    uintptr_t caller; /* the return address into the framework */
    int16_t device;
    uint8_t owner;
    bool tells_refusals; /* its hook will also call pool_refusal_report() */
};

/* Without the shim's lock; it calls nothing and never waits. `origin` is NULL for a free. False if
 * the event is for tensor_queue_pass(). */
bool tensor_queue_try(const struct tensor_event *event, const struct tensor_origin *origin);

/* For all the rest, callers hold the shim's lock. */

/* Enters all that waits, and then this. Returns the pool if this shows that the program got past
 * its last refusal, and else NULL. */
struct pool *tensor_queue_pass(const struct tensor_event *event,
                               const struct tensor_origin *origin);
/* Enters a few, so that the lock is soon free again, and returns how many. */
size_t tensor_queue_take_some(void);
/* The next event then can't wait, as the caller may be about to note a refusal. */
void tensor_queue_empty(void);
/* From now on no event waits. */
void tensor_queue_close(void);
void tensor_queue_reset_in_child(void);

#endif
